"""How soon a killed worker's lanes and jobs move, and whether SIGTERM finishes what is running."""

import time

from benchmarks.rig import release, turns
from tests.support.provider import Provider
from tests.support.waiting import eventually

JOBS = 8


def run(rig):
    with Provider() as model, rig.cluster(1, model=model, title_timeout=120) as cluster:
        wire, doomed = cluster.wire, cluster.workers[0]
        model.hold()
        release(wire, turns(sessions=JOBS, each=1))
        eventually(lambda: model.in_flight == JOBS)
        (heir,) = cluster.start()
        time.sleep(1)

        doomed.kill()
        killed = time.perf_counter()
        one_in_each_lane = {wire.lane(f"probe-{n}"): f"probe-{n}" for n in range(200)}.values()
        for token in [wire.begin(session, "updates") for session in one_in_each_lane]:
            wire.reply(token)
        print(f"  every lane answers {time.perf_counter() - killed:.1f} s after SIGKILL (target 5)")
        eventually(lambda: len(model.requests) == 2 * JOBS, 60)
        print(f"  its jobs restart after {time.perf_counter() - killed:.1f} s (target 30)")

        heir.terminate()
        time.sleep(1)
        model.release()
        code = heir.wait(30)
        titled = sum(update.get("source") == "llm" for update in wire.stream())
        print(f"  after SIGTERM {titled} of {JOBS} running jobs finish; exit code {code}")
