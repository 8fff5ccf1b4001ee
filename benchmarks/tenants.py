"""How much one tenant's flood, or its provider's 429s, delays another tenant.

Each delay is set beside the same on an idle service, and beside the same with no tenants, where
both customers share one namespace.
"""

import time
from functools import partial
from itertools import count
from statistics import median

from benchmarks.rig import release, report, turns
from offturn.keys import Keys
from tests.support.messages import user
from tests.support.provider import Provider, Reply, default_answer, prompt_of
from tests.support.waiting import eventually
from tests.tenants.helpers import add_tenant

WORKERS, SAMPLES = 2, 20
FLOOD_SESSIONS, FLOOD_TURNS, TITLES = 4000, 5, 1000
MODEL_SECONDS, RETRY_AFTER = 0.25, 10

_numbers = count()


def run(rig):
    for measure, scenario in (
        (f"a turn, behind {FLOOD_SESSIONS * FLOOD_TURNS:,} of another's", _behind_turns),
        (f"a model's title, behind {TITLES:,} of another's", _behind_titles),
        (f"a model's title, while another gets 429s for {RETRY_AFTER} s", _beside_429s),
    ):
        idle, loaded = scenario(rig, noisy="noisy", quiet="quiet")
        _, shared = scenario(rig, noisy=None, quiet=None)
        medians = ("median loaded", median(loaded)), ("idle", median(idle))
        report(measure, *medians, unit="ms", target="near 1")
        # One sample may wait out the whole load, which a median of the few others would hide.
        slowest = ("slowest with tenants", max(loaded)), ("with none", max(shared))
        report(measure, *slowest, unit="ms", target="near 0")


def _behind_turns(rig, *, noisy, quiet):
    with rig.cluster(WORKERS) as cluster:
        wire = _with_tenants(cluster.wire, noisy, quiet)
        sample = partial(_turn, wire, quiet)
        idle = _sampled_ms(sample)
        flood = turns(sessions=FLOOD_SESSIONS, each=FLOOD_TURNS)
        release(wire, (each | {"tenant": noisy} for each in flood))
        lanes = [Keys(wire.prefix).lane(lane) for lane in range(16)]
        return idle, _sampled_ms(sample, lambda: any(map(wire.redis.xlen, lanes)), most=1000)


def _behind_titles(rig, *, noisy, quiet):
    with Provider(delay=MODEL_SECONDS) as model, rig.cluster(WORKERS, model=model) as cluster:
        wire = _with_tenants(cluster.wire, noisy, quiet)
        sample = partial(_title, rig, wire, quiet)
        idle = _sampled_ms(sample)
        release(wire, (each | {"tenant": noisy} for each in turns(sessions=TITLES, each=1)))
        eventually(lambda: model.in_flight > 1)
        return idle, _sampled_ms(sample, lambda: len(model.requests) < TITLES)


def _beside_429s(rig, *, noisy, quiet):
    def respond(body):
        limited = Reply(status=429, headers={"retry-after": str(RETRY_AFTER)})
        return default_answer(body) if "quiet" in prompt_of(body) else limited

    with (
        Provider(respond, delay=MODEL_SECONDS) as model,
        rig.cluster(WORKERS, model=model) as cluster,
    ):
        wire = _with_tenants(cluster.wire, noisy, quiet)
        sample = partial(_title, rig, wire, quiet)
        idle = _sampled_ms(sample)
        wire.ok("limited", "turn", messages=[user("Fix the login flow")], tenant=noisy)
        eventually(lambda: wire.counter("jobs_retried"))
        until = time.monotonic() + RETRY_AFTER - 1
        return idle, _sampled_ms(sample, lambda: time.monotonic() < until)


def _with_tenants(wire, *names):
    for name in filter(None, names):
        add_tenant(wire, name)
    time.sleep(1)  # Every worker has then read them.
    return wire


def _turn(wire, tenant):
    number = next(_numbers)
    ask = user(f"Plan quiet trip {number}")
    wire.ok(f"quiet-{number}", "turn", messages=[ask], tenant=tenant, owner="quiet")


def _title(rig, wire, tenant):
    with rig.listening(Keys(wire.prefix, tenant).channel("quiet-*")) as wait_for:
        _turn(wire, tenant)
        wait_for(1, holding=b'"llm"')


def _sampled_ms(sample, is_loaded=lambda: True, most=SAMPLES):
    """Takes samples one after another, for as long as the load lasts."""
    milliseconds = []
    while len(milliseconds) < most and (not milliseconds or is_loaded()):
        started = time.perf_counter()
        sample()
        milliseconds.append((time.perf_counter() - started) * 1000)
    return milliseconds
