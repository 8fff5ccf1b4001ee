"""Keeps the embedded Redis's waiting events on disk, so that they survive a kill of `serve`.

Each event is one file, from its XADD until its XDEL. So the folder holds no text that has been
applied, and deleting a session need not rewrite a log.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from offturn.keys import Keys

_NAME = re.compile(r"(\d+)-(\d+)\.(\d+)")


class Spool:
    def __init__(self, folder: Path, keys: Keys) -> None:
        self._folder, self._keys = folder, keys
        self._lane = re.compile(re.escape(keys.lane_stem.encode()) + rb"(\d{1,4})")
        folder.mkdir(mode=0o700, exist_ok=True)
        self._draft = folder / "draft"
        self._draft.unlink(missing_ok=True)

    def add(self, stream: bytes, entry: bytes, event: bytes) -> None:
        """Saves a stream's entry if the stream is a lane. A kill leaves all of it or nothing."""
        if path := self._path(stream, entry):
            self._draft.write_bytes(event)
            self._draft.replace(path)

    def remove(self, stream: bytes, entry: bytes) -> None:
        if path := self._path(stream, entry):
            path.unlink(missing_ok=True)

    def waiting(self) -> Iterator[tuple[str, str, bytes]]:
        """Yields the lane's key, the entry's id and the event of each saved entry, oldest first."""
        names = (_NAME.fullmatch(path.name) for path in self._folder.iterdir())
        for time, count, lane in sorted(tuple(map(int, name.groups())) for name in names if name):
            entry = f"{time}-{count}"
            yield self._keys.lane(lane), entry, (self._folder / f"{entry}.{lane}").read_bytes()

    def _path(self, stream: bytes, entry: bytes) -> Path | None:
        lane = self._lane.fullmatch(stream)
        name = f"{entry.decode(errors='replace')}.{int(lane[1])}" if lane else ""
        return self._folder / name if _NAME.fullmatch(name) else None
