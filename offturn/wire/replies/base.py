"""The fields that all replies share."""

from offturn.wire.updates import Model


class Reply(Model):
    ok: bool = True
    """It is true in every reply that is no error."""
    repeat: bool = False
    """Whether an event with this id had been applied before, so that this one changed nothing."""
