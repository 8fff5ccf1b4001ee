"""What several shrinkers say to the model in the same way."""

from offturn.tool_names import FETCH_TOOL

# Up to this many passing tests stay named: whoever ran so few wants to see each of them.
FEW_PASSES = 12


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def how_to_fetch(ref: str, tool: str = FETCH_TOOL) -> str:
    return f"{tool} ref={ref}"


def clip(line: str, limit: int) -> str:
    """The line with its middle left out, if that takes it down to about `limit` characters."""
    if len(line) <= limit + 40:
        return line
    tail = limit // 3
    return f"{line[: limit - tail]}[… {len(line) - limit} characters …]{line[-tail:]}"
