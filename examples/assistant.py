"""The model's side of a turn, shared by the Discord and Telegram gateways."""

import anthropic

import offturn
from offturn.errors import NotFound, NothingToUndo


class Assistant:
    def __init__(self, client: offturn.AsyncClient, model: anthropic.AsyncAnthropic) -> None:
        self.client, self.model = client, model

    async def answer(self, session: str, *, piece: int) -> list[str]:
        """Answers the session's latest ask, in pieces that the platform accepts."""
        context = await self.client.context(session, format="anthropic")
        response = await self.model.messages.create(
            model="claude-haiku-5-5", max_tokens=4096, **context.for_anthropic(cache=True)
        )
        await self.client.publish(
            session, response, usage=response.usage, context_id=context.context_id
        )
        text = "".join(block.text for block in response.content if block.type == "text")
        # Both platforms count UTF-16 units, and a character can be two.
        pieces = [text[at : at + piece // 2] for at in range(0, len(text), piece // 2)]
        return [each for each in pieces if each.strip()]

    async def undo(self, session: str) -> str:
        try:
            undone = await self.client.rewind(session)
        except (NothingToUndo, NotFound):
            return "There is nothing to undo."
        return f"Undid: {undone.text[:200]}"
