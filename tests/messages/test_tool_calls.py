import pytest

from offturn.messages.tool_calls import CallInfo, FileChange, FileRead, describe_call

PATCH = (
    "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y > z\n*** Add File: b.py\n+b\n*** End Patch"
)
PATCHED = (FileChange("a.py"), FileChange("b.py", whole=True))


def shell(command):
    return describe_call("Bash", {"command": command, "description": "Look"})


@pytest.mark.parametrize(
    ("tool", "arguments", "part"),
    [
        ("Read", {"file_path": "src/a.py"}, ""),
        ("read", {"path": "./src/a.py", "offset": 7, "limit": 50}, "limit=50 offset=7"),
        ("mcp__files__read_text_file", {"path": "src/a.py", "head": None}, ""),
        ("readFile", {"filePath": "src/a.py"}, ""),
        ("get_file_contents", {"repo": "x", "path": "src/a.py"}, ""),
        ("read_many_files", {"paths": ["src/a.py"]}, ""),
        (
            "str_replace_editor",
            {"command": "view", "path": "src/a.py", "view_range": [1, 9]},
            "viewrange=[1, 9]",
        ),
        ("shell", {"command": ["bash", "-lc", "sed -n '1,80p' src/a.py"]}, "sed -n 1,80p"),
        ("local_shell", {"action": {"command": ["cat", "src/a.py"]}}, ""),
        ("exec_command", {"cmd": "cd src && nl -ba a.py | head -n 40"}, "head -n 40"),
        ("bash", {"command": 'echo ---; cat "src/a.py" 2>/dev/null'}, ""),
    ],
)
def test_a_read_names_its_file_and_part(tool, arguments, part):
    info = describe_call(tool, arguments)
    assert (info.reads, info.changes, info.only_reads) == ((FileRead("src/a.py", part),), (), True)


@pytest.mark.parametrize(
    ("tool", "arguments", "whole"),
    [
        ("Edit", {"file_path": "a.py", "old_string": "x", "new_string": "y"}, False),
        ("Write", {"file_path": "a.py", "content": "x"}, True),
        ("str_replace_editor", {"command": "create", "path": "a.py", "file_text": "x"}, True),
        ("str_replace_editor", {"command": "str_replace", "path": "a.py", "old_str": "x"}, False),
        ("apply_patch", {"operation": {"type": "update_file", "path": "a.py", "diff": ""}}, False),
        ("bash", {"command": "cat > a.py <<'EOF'\nif a > b: rm x\ncat it's\nEOF"}, True),
        ("bash", {"command": "echo 'x > y' >> a.py 2>&1"}, False),
        ("bash", {"command": "sed -i '' 's/a/b/' a.py"}, False),
        ("bash", {"command": "echo x | sudo tee a.py > /dev/null"}, True),
    ],
)
def test_a_change_names_its_file(tool, arguments, whole):
    info = describe_call(tool, arguments)
    assert (info.reads, info.changes) == ((), (FileChange("a.py", whole),))


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("apply_patch", {"input": PATCH}),
        ("shell", {"command": ["apply_patch", PATCH]}),
        ("bash", {"command": f"apply_patch <<'EOF'\n{PATCH}\nEOF"}),
    ],
)
def test_a_patch_changes_each_of_its_files(tool, arguments):
    assert describe_call(tool, arguments).changes == PATCHED


@pytest.mark.parametrize(
    "command", ["cat a.json | jq .x", "pytest | tail -5", "sed 's/a/b/' a.py", "echo 'cat a", "ls"]
)
def test_other_commands_read_no_file(command):
    assert shell(command) == CallInfo("Bash", command)


def test_a_command_may_read_among_other_things():
    info = shell("npm test && cat package.json")
    assert (info.reads, info.only_reads) == ((FileRead("package.json"),), False)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Grep", {"pattern": "x", "path": "src"}),
        ("create_directory", {"path": "src"}),
        ("get_order", {"id": 7}),
        ("read", {"path": 7, "command": [1], "paths": {}}),
    ],
)
def test_a_call_that_is_not_understood_does_nothing_known(tool, arguments):
    assert describe_call(tool, arguments) == CallInfo(tool)


def test_the_commands_and_patches_in_a_script_are_read():
    script = 'const r = await tools.exec_command({"cmd": "cat \\"a b.json\\""}); text(r.output);'
    assert describe_call("exec", {"input": script}).reads == (FileRead("a b.json"),)
    patch = 'tools.apply_patch("*** Begin Patch\\n*** Update File: a.py\\n-x\\n*** End Patch")'
    assert describe_call("exec", {"input": patch}).changes == (FileChange("a.py"),)
