import json
import sys
from dataclasses import dataclass

import pytest
from structlog.testing import capture_logs

from offturn.workers.cli.main import run


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def offturn(monkeypatch, capsys):
    """Runs the command in this process."""

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["offturn", *map(str, arguments)])
        # A service in this process would log to the same streams.
        with capture_logs(), pytest.raises(SystemExit) as ended:
            run()
        out, err = capsys.readouterr()
        code = ended.value.code
        return Ran(1, out, f"{err}{code}\n") if isinstance(code, str) else Ran(code or 0, out, err)

    return command
