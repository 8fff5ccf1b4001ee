"""A worker with guards taken out, to show that the checker notices: `unguarded GUARD…`."""

import sys

from offturn.store import idempotency, jobs, updates
from offturn.tasks.intake import relay
from offturn.tasks.titles import automatic
from offturn.workers.cli.main import run


def _no_idempotency():
    idempotency.from_rows = lambda *_: {}
    idempotency.add = lambda *_, **__: None


def _no_cancelling_on_rename():
    automatic.after_rename = lambda *_: None


def _no_lease_expiry():
    claim = jobs.claim
    jobs.claim = lambda tx, line, *, now, lease_until: claim(tx, line, now=now, lease_until=1e12)
    jobs.renew = lambda *_, **__: None


def _no_outbox():
    updates.post = lambda *_, **__: None
    relay.Relay.resend = lambda *_: None


GUARDS = {
    "idempotency": _no_idempotency,
    "rename": _no_cancelling_on_rename,
    "leases": _no_lease_expiry,
    "outbox": _no_outbox,
}

if __name__ == "__main__":
    for name in sys.argv[1:]:
        GUARDS[name]()
    sys.argv[1:] = ["worker"]
    run()
