"""Names a context by its content, so that a client that holds it need not be sent it again."""

from offturn.context.render.rendered import Rendered


def fingerprint(rendered: Rendered) -> str:
    return _of_start(rendered, len(rendered.messages), len(rendered.hashes))


def messages_held(rendered: Rendered, held: str | None) -> int:
    """Returns how many messages the context begins with that the one with this fingerprint has."""
    try:
        messages, hashes = map(int, (held or "").split(".")[:2])
    except ValueError:
        return 0
    is_possible = 0 < messages <= len(rendered.messages) and 0 < hashes <= len(rendered.hashes)
    return messages if is_possible and held == _of_start(rendered, messages, hashes) else 0


def _of_start(rendered: Rendered, messages: int, hashes: int) -> str:
    last = rendered.hashes[hashes - 1] if hashes else ""
    return f"{messages}.{hashes}.{last}.{rendered.system_hash}.{rendered.format}"
