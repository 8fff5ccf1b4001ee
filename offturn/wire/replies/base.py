"""The fields that all replies share."""

from offturn.wire.updates import Model


class Reply(Model):
    ok: bool = True
    repeat: bool = False
    """Whether an event with this id had been applied before, so that this one changed nothing."""
