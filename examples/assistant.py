"""The model's side of a turn, shared by the Discord and Telegram gateways."""

import anthropic

import offturn
from offturn.errors import NotFound, NothingToUndo

MODEL = "claude-haiku-5-5"


class Assistant:
    def __init__(self, client: offturn.AsyncClient, model: anthropic.AsyncAnthropic) -> None:
        self.client, self.model = client, model

    async def hear(self, session: str, ask: dict, route: dict, *, edit: str | None = None) -> bool:
        """Stores a person's message, and says whether it needs an answer.

        Platforms may deliver a message twice, so its id is the event's id too. An edited message
        keeps its id and would count as such a repeat, so `edit` names this version of it.

        Alone with the assistant, an edit starts the chat again from that message. In a group it
        changes that message alone, since what follows belongs to the others too.
        """
        event_id = message_id = ask["meta"]["id"]
        if edit:
            event_id = f"{message_id}:{edit}"
            try:
                if await self.is_group(session):
                    await self.client.edit(session, message_id, ask, event_id=event_id)
                    return False
                await self.client.rewind(
                    session, message_id=message_id, event_id=f"{event_id}:undo"
                )
            except NotFound:
                return False  # The message was undone, or was never part of the chat.
        stored = await self.client.turn(session, ask, route=route, event_id=event_id)
        return not stored.repeat

    async def is_group(self, session: str) -> bool:
        """Says whether several people wrote the session's latest messages."""
        latest = (await self.client.get(session, backwards=True)).messages
        return len({each["meta"].get("author") for each in latest if "meta" in each}) > 1

    async def answer(self, session: str, *, piece: int) -> list[str]:
        """Answers the session's latest ask, in pieces that the platform accepts."""
        context = await self.client.context(session, format="anthropic", model=MODEL)
        response = await self.model.messages.create(
            model=MODEL, max_tokens=4096, **context.for_anthropic(cache=True)
        )
        await self.client.publish(
            session, response, usage=response.usage, context_id=context.context_id
        )
        text = "".join(block.text for block in response.content if block.type == "text")
        # Both platforms count UTF-16 units, and a character can be two.
        pieces = [text[at : at + piece // 2] for at in range(0, len(text), piece // 2)]
        return [each for each in pieces if each.strip()]

    async def undo(self, session: str, command_id: int) -> str:
        try:
            undone = await self.client.rewind(session, event_id=command_id)
        except (NothingToUndo, NotFound):
            return "There is nothing to undo."
        return f"Undid: {undone.text[:200]}"
