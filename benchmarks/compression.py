"""Compares offturn's contexts with Headroom's and LangChain's over a corpus.

The corpus is a folder with conversations/*.jsonl, where a row is {"messages": [...]} in OpenAI's
chat shape, and tool-output/*.txt. offturn runs as a service of its own, with no model. It is
measured twice: for a model that has no tool to fetch originals, and with `retrieval`.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks import compression_peers as peers
from benchmarks.compression_peers import Compressor, Messages
from benchmarks.compression_report import COLUMNS, Rows, plot, put_table, table
from benchmarks.compression_scores import Method, by, score_conversations, score_log
from offturn import Client
from offturn.errors import CannotFit

DOCS = Path(__file__).parent.parent / "docs"


@contextmanager
def service() -> Iterator[Client]:
    program = shutil.which("offturn")
    if program is None:
        raise SystemExit("The `offturn` command is not on the path: pip install -e .")
    foreign = ("ANTHROPIC_", "OPENAI_", "OFFTURN_")
    environment = {name: v for name, v in os.environ.items() if not name.startswith(foreign)}
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "log"), "w+") as log:
        announcement = Path(folder, "offturn", "serve.json")
        process = subprocess.Popen(
            [program, "serve", "--redis-port", "0"],
            cwd=folder,
            env=environment | {"XDG_STATE_HOME": folder},
            stdout=log,
            stderr=log,
        )
        try:
            while not announcement.exists():
                if process.poll() is not None:
                    raise SystemExit(Path(log.name).read_text())
                time.sleep(0.1)
            with Client(json.loads(announcement.read_text())["redis_url"]) as client:
                yield client
        finally:
            process.terminate()
            process.wait()


def offturn(client: Client, window: int, *, retrieval: bool) -> Compressor:
    session, sent, usage = uuid.uuid4().hex, 0, None
    client.configure(session, {"context_window": window, "retrieval": retrieval})

    def compress(history: Messages) -> Messages:
        nonlocal sent, usage
        client.turn(session, history[sent:], usage=usage)
        sent, usage = len(history), None
        try:
            context = client.context(session).messages
        except CannotFit:
            return []
        usage = {"input_tokens": peers.tokens(context)}
        return context

    return compress


def measure(mode: str, corpus: Path, methods: dict[str, Method]) -> Iterator[tuple[str, str, dict]]:
    if mode == "logs":
        for path in sorted(corpus.glob("tool-output/*.txt")):
            log = path.read_text(encoding="utf-8-sig")
            for name, method in methods.items():
                yield path.stem, name, score_log(log, method)
        return
    for path in sorted(corpus.glob("conversations/*.jsonl")):
        with path.open(encoding="utf-8-sig") as lines:
            conversations = [json.loads(line)["messages"] for line in lines if line.strip()]
        if any(by("tool", conversation) for conversation in conversations):
            for name, method in methods.items():
                if figures := score_conversations(conversations, method, budget=mode == "budget"):
                    yield path.stem, name, figures


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.compression", description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--mode", choices=COLUMNS, action="append", help="default: all three")
    parser.add_argument("--write", action="store_true", help="update the docs' tables and plot")
    arguments = parser.parse_args()
    if not any((arguments.corpus / name).is_dir() for name in ("conversations", "tool-output")):
        parser.error(f"{arguments.corpus} holds neither conversations/ nor tool-output/")
    peers.stay_offline()

    results: dict[str, Rows] = {}
    with service() as client:
        for mode in arguments.mode or COLUMNS:
            methods = {
                "offturn": partial(offturn, client, retrieval=False),
                "offturn with retrieval": partial(offturn, client, retrieval=True),
                "Headroom": peers.headroom,
            }
            if mode == "budget":  # With room to spare, LangChain changes nothing.
                methods["LangChain trim"] = peers.langchain_trim
                methods["LangChain clear"] = peers.langchain_clear
            measured = measure(mode, arguments.corpus, methods)
            results[mode] = {(data, name): figures for data, name, figures in measured}
            print(f"{mode}\n\n{table(mode, results[mode])}\n", flush=True)
    if arguments.write:
        for mode, rows in results.items():
            put_table(DOCS / "compression-results.md", mode, table(mode, rows))
        if all(results.get(mode) for mode in COLUMNS):
            plot(results, DOCS / "images" / "compression.png")


if __name__ == "__main__":
    main()
