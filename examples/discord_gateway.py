"""A Discord bot that opens a thread when mentioned, and chats there.

`!undo` takes a turn back, and editing a message starts the chat again from that message. In a
group, an edit changes that message alone.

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
        await self.in_order(thread, message)

    async def on_message_edit(self, before: discord.Message, after: discord.Message) -> None:
        # Discord also reports an edit when it adds a link's preview.
        if not after.author.bot and after.content and after.content != before.content:
            await self.in_order(after.thread or after.channel, after)

    async def in_order(self, thread: discord.abc.Messageable, message: discord.Message) -> None:
        if isinstance(thread, discord.Thread) and thread.owner_id == self.user.id:
            async with self.busy.setdefault(thread.id, asyncio.Lock()):
                await self.take_turn(thread, message)

    async def take_turn(self, thread: discord.Thread, message: discord.Message) -> None:
        session = f"discord:{thread.id}"
        if message.content == "!undo":
            await thread.send(await self.assistant.undo(session, message.id))
            return
        meta = {"id": message.id, "author": message.author.id}
        ask = {"role": "user", "content": message.content, "meta": meta}
        route = {"platform": "discord", "thread_id": thread.id, "initial_name": PLACEHOLDER}
        edit = message.edited_at and message.edited_at.isoformat()
        if await self.assistant.hear(session, ask, route, edit=edit):
            for piece in await self.assistant.answer(session, piece=2000):
                await thread.send(piece)


if __name__ == "__main__":
    Gateway().run(os.environ["OFFTURN_DISCORD_TOKEN"])
