"""Only `offturn.messages.formats` knows the providers' field names."""

import ast
import re
from pathlib import Path

from offturn.messages.formats import FORMATS

ROOT = Path(__file__).parents[2]
FIELDS = re.compile(
    r"tool_calls?|tool_call_id|call_id|function_call(_output)?|(server_|mcp_)?tool_use(_id)?"
    r"|tool_result|is_error|input_schema|cache_control|prompt_cache_breakpoint|image_url"
    r"|(input|output)_(text|image|audio|file)|file_data|media_type|redacted_thinking"
    r"|reasoning_(content|details)|encrypted_content|signature|clear_at|toolset_name"
    r"|(prompt|completion|cached)_tokens|cache_(read|creation)_input_tokens"
)
ALLOWED = (
    "offturn/messages/formats/",
    "offturn/messages/hashing.py",  # It knows which fields change what a message means.
    "tasks/providers/",  # Our own model calls.
    "workers/replay/readers/",  # Other programs' files.
)


def sources(pattern):
    for folder in ("offturn", "store", "tasks", "workers"):
        for path in (ROOT / folder).rglob(pattern):
            name = path.resolve().relative_to(ROOT.resolve()).as_posix()
            if not name.startswith(ALLOWED):
                yield name, path.read_text(encoding="utf-8")


def test_no_other_python_module_names_a_providers_field():
    found = [
        f"{name}:{node.lineno}: {node.value}"
        for name, source in sources("*.py")
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Constant) and FIELDS.fullmatch(str(node.value))
    ]
    assert found == []


def test_no_other_module_asks_which_format_it_has():
    """It reads the format's traits instead. A `provider` is the setting for our own model calls."""
    found = [
        f"{name}:{node.lineno}: {ast.unparse(node)}"
        for name, source in sources("*.py")
        for node in ast.walk(ast.parse(source))
        if branches_on_format(node) and "provider" not in ast.unparse(node)
    ]
    assert found == []


def branches_on_format(node):
    """Says whether it compares with a format's name, matches one, or is a table by format."""
    match node:
        case ast.Compare():
            values = [node.left, *node.comparators]
            values += [each for value in values for each in getattr(value, "elts", ())]
        case ast.MatchValue():
            values = [node.value]
        case ast.Dict():
            values = node.keys
        case _:
            return False
    return any(isinstance(each, ast.Constant) and each.value in FORMATS for each in values)


def test_the_console_names_none():
    words = [
        (name, word) for name, source in sources("*.js") for word in re.findall(r"\w+", source)
    ]
    assert [each for each in words if FIELDS.fullmatch(each[1])] == []
