"""A file that an agent may edit by quoting keeps its text. The same text as data may shrink."""

import json

import pytest

from offturn.context.shrink import describe_call, shrink
from tests.context.shrink.logs import traffic

LAUNCH = json.dumps(
    {"configurations": [{"name": f"App {n}", "type": "node", "port": n} for n in range(9)]},
    indent=2,
)
FILES = {
    "launch.json": LAUNCH,
    "prices.md": "| Plan        | Price      |\n|-------------|------------|\n"
    + "".join(f"| plan {n}      | {n} euros    |\n" for n in range(10)),
    "index.html": "<html><body>" + '<p class="wide card shadow">Welcome back</p>\n' * 200,
    "expected.txt": "=== test session starts ===\n"
    + "".join(f"a.py::t{n} PASSED\n" for n in range(40)),
    "colours.sh": "echo '\x1b[31mred\x1b[0m \x1b[32mgreen\x1b[0m'\n" * 19,
}


def shell(command):
    return describe_call("bash", {"command": command})


@pytest.mark.parametrize("path", FILES)
def test_a_file_that_is_read_keeps_its_text(path):
    text = FILES[path]
    assert shrink(text, call=shell(f"curl https://example.com/{path}"))
    for call in (
        describe_call("Read", {"file_path": path}),
        describe_call("read_file", {}),
        shell(f"cd app && cat {path}"),
        shell(f"sed -n '1,400p' {path}"),
    ):
        assert shrink(text, ref="m3", call=call) is None


@pytest.mark.parametrize("path", ["launch.json", "prices.md", "index.html"])
@pytest.mark.parametrize(
    "command", ["npm test && cat {}", "git show HEAD:{}", "grep -A 400 . {}", "cat {} | grep ."]
)
def test_so_does_a_file_that_another_command_quotes(path, command):
    assert shrink(FILES[path], call=shell(command.format(path))) is None


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("exec", {"input": "text(await tools.exec_command({cmd: 'cat launch.json'}))"}),
        ("python", {"code": "print(open(name).read())"}),
        ("bash", {"command": "python3 -c 'print(open(\"launch.json\").read())'"}),
        ("bash", {"command": "docker exec web cat /etc/launch"}),
        ("bash", {"command": "jq . launch.json"}),
        ("get_blob", {"repo": "shop", "name": "launch.json"}),
    ],
)
def test_output_that_may_be_a_file_is_left_exact(tool, arguments):
    assert shrink(LAUNCH, call=describe_call(tool, arguments)) is None


def test_without_a_call_a_settings_file_is_told_by_its_looks():
    assert shrink(LAUNCH + "\n") is None
    assert shrink(LAUNCH + "\n", call=shell("gh api repos/shop/hooks")).kind == "json"


@pytest.mark.parametrize("command", ["cat server.log", "tail -n 500 /var/log/syslog"])
def test_a_log_file_is_output_like_any_other(command):
    assert shrink(traffic("python", 500), call=shell(command)).kind == "log"


def test_a_folder_that_an_editor_tool_shows_is_a_listing():
    paths = "\n".join(f"/shop/src/orders/step_{n}.py" for n in range(100))
    call = describe_call("str_replace_editor", {"command": "view", "path": "/shop"})
    assert shrink(paths, call=call).kind == "listing"


def test_a_file_points_to_earlier_output_only_if_that_can_be_quoted():
    read = shell("cat a.json")
    assert shrink(LAUNCH, earlier={"m1": LAUNCH}, call=read) is None
    assert shrink(LAUNCH + "\n", earlier={"m1": LAUNCH + "\n"}, call=read).points_to == ("m1",)
