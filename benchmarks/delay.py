"""A relay to a loopback port that makes each round trip longer: `delay.py PORT SECONDS`.

It prints the port on which it listens.
"""

import asyncio
import sys


async def _pipe(reader, writer, seconds):
    """Passes bytes on after a delay. Later bytes do not wait for earlier ones, as on a network."""
    queue, loop = asyncio.Queue(), asyncio.get_running_loop()

    async def deliver():
        while True:
            due, data = await queue.get()
            await asyncio.sleep(due - loop.time())
            if not data:
                return writer.close()
            writer.write(data)

    delivering = asyncio.create_task(deliver())
    try:
        while data := await reader.read(2**20):
            queue.put_nowait((loop.time() + seconds, data))
    finally:
        queue.put_nowait((0, b""))
        await delivering


async def main(port, seconds):
    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        pipes = _pipe(reader, far_writer, seconds / 2), _pipe(far_reader, writer, seconds / 2)
        await asyncio.gather(*pipes, return_exceptions=True)

    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), float(sys.argv[2])))
