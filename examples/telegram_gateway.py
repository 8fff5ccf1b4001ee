"""A Telegram bot that holds one session for each forum topic.

/undo takes a turn back, and editing a message starts the chat again from that message. In a
group, an edit changes that message alone.

Start `offturn serve`, and `offturn bot telegram` to have the topics renamed. Set ANTHROPIC_API_KEY
and OFFTURN_TELEGRAM_TOKEN, and run: python examples/telegram_gateway.py
"""

import os

import anthropic
from assistant import Assistant
from telegram import Message, Update
from telegram.ext import Application, CommandHandler, ContextTypes, MessageHandler, filters

import offturn

client = offturn.AsyncClient()
assistant = Assistant(client, anthropic.AsyncAnthropic())


def place(message: Message) -> tuple[str, dict]:
    """Returns the message's session and its route."""
    topic = message.message_thread_id if message.is_topic_message else None
    route = {"platform": "telegram", "chat_id": message.chat_id, "thread_id": topic}
    return f"telegram:{message.chat_id}:{topic or 'main'}", route


async def chat(update: Update, _: ContextTypes.DEFAULT_TYPE) -> None:
    message = update.effective_message
    session, route = place(message)
    meta = {"id": message.id, "author": message.from_user.id}
    ask = {"role": "user", "content": message.text, "meta": meta}
    edit = str(update.update_id) if update.edited_message else None
    if await assistant.hear(session, ask, route, edit=edit):
        for piece in await assistant.answer(session, piece=4096):
            await message.reply_text(piece)


async def undo(update: Update, _: ContextTypes.DEFAULT_TYPE) -> None:
    message = update.message
    await message.reply_text(await assistant.undo(place(message)[0], message.id))


async def topic_edited(update: Update, _: ContextTypes.DEFAULT_TYPE) -> None:
    """A bot cannot read a topic's name, so the renamer learns of a person's choice from here."""
    message = update.message
    if (name := message.forum_topic_edited.name) and not message.from_user.is_bot:
        session, route = place(message)
        await client.rename(session, name[:100], origin="platform", route=route)


if __name__ == "__main__":
    api = os.environ.get("OFFTURN_TELEGRAM_API_URL", "https://api.telegram.org")
    token = os.environ["OFFTURN_TELEGRAM_TOKEN"]
    app = Application.builder().token(token).base_url(f"{api}/bot").build()
    new = filters.UpdateType.MESSAGE
    app.add_handler(CommandHandler("undo", undo, new))
    new_or_edited = filters.UpdateType.MESSAGES
    app.add_handler(MessageHandler(new_or_edited & filters.TEXT & ~filters.COMMAND, chat))
    app.add_handler(MessageHandler(new & filters.StatusUpdate.FORUM_TOPIC_EDITED, topic_edited))
    app.run_polling()
