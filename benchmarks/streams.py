"""500 update streams on one API process, beside a Redis subscription for each."""

import asyncio
import json
import socket
import sys
import time
from contextlib import AsyncExitStack, contextmanager
from statistics import median

import httpx2
import psutil

from benchmarks.rig import report
from offturn import AsyncClient
from tests.support.servers import free_port
from tests.support.waiting import eventually

STREAMS, ROUNDS = 500, 3
FLOOD_MB = 100
SIGNED = {"Authorization": "Bearer dummy"}


def run(rig):
    with rig.cluster(1) as cluster, _api(rig, cluster) as api:
        idle = api.megabytes()
        ours = asyncio.run(_measure(rig, cluster, "http", api.open))
        per_stream = (api.megabytes() - idle) * 1000 / STREAMS
        theirs = asyncio.run(_measure(rig, cluster, "direct", _subscribe))
        for at, (measure, unit, target) in enumerate(
            [("Redis connections", "held", "a handful"), ("rename to update, median", "ms", "none")]
        ):
            figures = ("one API", ours[at]), ("a subscription each", theirs[at])
            report(f"{STREAMS} streams, {measure}", *figures, unit=unit, target=target)
        print(f"  the API idles at {idle:.0f} MB, and a stream adds {per_stream:.0f} kB")

        alone, beside = (_flood(rig, cluster, api, stalled) for stalled in (0, 20))
        figures = ("with 20 stalled readers", beside), ("with none", alone)
        report(f"peak memory under {FLOOD_MB} MB of updates", *figures, unit="MB", target="≈ 1")
        eventually(lambda: api.metric("offturn_http_stalled_readers_total") == 20, 60, 0.2)
        print("  all 20 were dropped, and the reader beside them got every update")


class _Api:
    def __init__(self, process, port):
        self.process, self.port = process, port

    def megabytes(self):
        return self.process.memory_info().rss / 1e6

    def metric(self, name):
        try:
            url = f"http://127.0.0.1:{self.port}/metrics"
            text = httpx2.get(url, headers=SIGNED, trust_env=False).text
        except httpx2.ConnectError:
            return None
        return next(float(each.split()[1]) for each in text.splitlines() if each.startswith(name))

    async def open(self, stack, _client, session):
        """Opens a stream, and returns a function that waits for its next update."""
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        stack.callback(writer.close)
        writer.write(_request(f"?session={session}"))
        await reader.readuntil(b"retry:")
        return lambda: reader.readuntil(b"data:")


@contextmanager
def _api(rig, cluster):
    port = free_port()
    environment = cluster.environment | {
        "OFFTURN_REDIS_URL": f"{cluster.url}?client_name=http",
        "OFFTURN_API_TOKEN": "dummy",
    }
    command = [sys.executable, "-m", "offturn", "api", "--port", str(port)]
    with open(rig.folder / "api.log", "ab") as log:
        process = psutil.Popen(command, env=environment, stderr=log)
    try:
        api = _Api(process, port)
        eventually(lambda: api.metric("offturn_healthy"), 60, 0.2)
        yield api
    finally:
        process.terminate()
        process.wait()


async def _subscribe(stack, client, session):
    return (await stack.enter_async_context(await client.subscribe(session))).get


async def _measure(rig, cluster, name, open_stream):
    """The Redis connections that go by `name`, and the median milliseconds to an update."""
    async with AsyncExitStack() as stack:
        reading, writing = [
            await stack.enter_async_context(AsyncClient(url, prefix=cluster.prefix))
            for url in (f"{cluster.url}?client_name={name}", cluster.url)
        ]
        sessions = [f"{name}-{number}" for number in range(STREAMS)]
        waits = await asyncio.gather(*(open_stream(stack, reading, each) for each in sessions))
        milliseconds = []
        for turn in range(ROUNDS):
            for session, next_update in zip(sessions, waits, strict=True):
                started = time.perf_counter()
                await writing.send({"type": "rename", "session": session, "title": f"Take {turn}"})
                await asyncio.wait_for(next_update(), 60)
                milliseconds.append((time.perf_counter() - started) * 1000)
        return sum(each["name"] == name for each in rig.redis.client_list()), median(milliseconds)


def _flood(rig, cluster, api, stalled):
    """The API's peak memory while one reader keeps up, and so many others read nothing."""
    eventually(lambda: api.metric("offturn_http_streams") == 0, interval=0.2)
    reader, *others = [
        socket.create_connection(("127.0.0.1", api.port)) for _ in range(stalled + 1)
    ]
    for peer in (reader, *others):
        peer.sendall(_request(""))
    eventually(lambda: api.metric("offturn_http_streams") == stalled + 1, interval=0.2)
    key, peak = f"{cluster.prefix}:updates", 0
    with reader, reader.makefile("rb") as lines:
        updates = (json.loads(line[5:]) for line in lines if line.startswith(b"data:"))
        for megabyte in range(FLOOD_MB):
            seqs = range(250 * megabyte, 250 * (megabyte + 1))
            pipeline = rig.redis.pipeline()
            for seq in seqs:
                body = json.dumps({"type": "x", "session": "s", "seq": seq, "pad": "x" * 4000})
                pipeline.xadd(key, {"update": body})
            pipeline.execute()
            assert [next(updates)["seq"] for _ in seqs] == list(seqs)
            peak = max(peak, api.megabytes())
    eventually(lambda: api.metric("offturn_http_streams") == 0, 60, 0.2)
    for peer in others:
        peer.close()
    return peak


def _request(query):
    headers = "Host: localhost\r\nAuthorization: Bearer dummy\r\n"
    return f"GET /v1/updates{query} HTTP/1.1\r\n{headers}\r\n".encode()
