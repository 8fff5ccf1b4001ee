"""A Discord bot that opens a thread when mentioned, and chats there. `!undo` takes a turn back.

Start `offturn serve`, and `offturn bot discord` to have the threads renamed. Set ANTHROPIC_API_KEY
and OFFTURN_DISCORD_TOKEN, and run: python examples/discord_gateway.py
"""

import asyncio
import os
from weakref import WeakValueDictionary

import anthropic
import discord
from assistant import Assistant

import offturn

PLACEHOLDER = "New chat"


class Gateway(discord.Client):
    def __init__(self) -> None:
        intents = discord.Intents.default()
        intents.message_content = True
        super().__init__(intents=intents, allowed_mentions=discord.AllowedMentions.none())
        self.sessions = offturn.AsyncClient()
        self.assistant = Assistant(self.sessions, anthropic.AsyncAnthropic())
        self.busy: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def on_message(self, message: discord.Message) -> None:
        if message.author.bot or not message.content:
            return
        thread = message.channel
        if isinstance(thread, discord.TextChannel) and self.user.id in message.raw_mentions:
            thread = await message.create_thread(name=PLACEHOLDER)
        if isinstance(thread, discord.Thread) and thread.owner_id == self.user.id:
            async with self.busy.setdefault(thread.id, asyncio.Lock()):
                await self.take_turn(thread, message)

    async def take_turn(self, thread: discord.Thread, message: discord.Message) -> None:
        session = f"discord:{thread.id}"
        if message.content == "!undo":
            await thread.send(await self.assistant.undo(session))
            return
        meta = {"id": message.id, "author": message.author.id}
        await self.sessions.publish(
            session,
            {"role": "user", "content": message.content, "meta": meta},
            route={"platform": "discord", "thread_id": thread.id, "initial_name": PLACEHOLDER},
            event_id=message.id,
        )
        for piece in await self.assistant.answer(session, piece=2000):
            await thread.send(piece)


if __name__ == "__main__":
    Gateway().run(os.environ["OFFTURN_DISCORD_TOKEN"])
