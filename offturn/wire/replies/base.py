"""The fields that all replies share."""

from offturn.wire.updates import Model


class Reply(Model):
    ok: bool = True
