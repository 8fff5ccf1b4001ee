"""Web pages keep their text, tables their cells, and stack traces each distinct frame."""

import pytest

from offturn.context.shrink import shrink

PROSE = "Our kettles boil a litre in three minutes. " * 6
PAGE = f"""<!DOCTYPE html>
<html><head><title>Kettles &amp; more</title><style>{".a{color:red}" * 400}</style>
<script>if (a < b) document.write("<p>no</p>")</script></head>
<body><!-- menu --><h1 class="big">Kettles</h1>
<p>{PROSE}See the <a href="/care">care
   guide</a>.</p><svg><svg><path d="M0 0"/></svg></svg>
<ul><li><p>Was <del>40</del> 30</p><li>10<sup>3</sup> W <img src="k.png" alt="A kettle"></ul>
<table><tr><th>Size<th>Price<tr><td>1 l<td>30</table>
<pre>def boil():
    return <b>100</b></pre>
<form action="/buy"><input name="count" value="1"></form></body></html>"""


@pytest.mark.parametrize("saved", [PAGE, "\ufeff" + PAGE.replace("\n", "\r\n")])
def test_a_page_becomes_its_text(saved):
    assert shrink(saved, ref="m3").text.split("\n") == [
        "Kettles & more",
        "# Kettles",
        f"{PROSE}See the [care guide](/care).",
        "- Was ~~40~~ 30",
        "- 10^3 W [image: A kettle]",
        "| Size | Price",
        "| 1 l | 30",
        "```",
        "def boil():",
        "    return 100",
        "```",
        "<form action=/buy> <input name=count value=1>",
        "[Left out: the page's markup, scripts and styles]",
        "[Whole output: fetch_original ref=m3]",
    ]


def test_a_page_whose_content_is_in_its_scripts_stays():
    assert shrink(f"<html><body><div id=app></div><script>{'load(1);' * 900}</script>") is None


def test_a_page_in_source_code_stays():
    assert (
        shrink(f'from flask import Flask\n\nPAGE = """\n{PAGE}"""\n\napp = Flask("shop")\n') is None
    )


def test_cells_with_spaces_and_empty_cells_stay_apart_when_the_padding_goes():
    rows = [("NAME", "STATUS", "RESTARTS", "NOMINATED NODE", "AGE")]
    rows += [(f"web-{n}", "Running", "3 (5m ago)" if n else "0", "", "2d") for n in range(9)]
    shrunk = shrink("".join("{:30}{:20}{:14}{:18}{}\n".format(*row) for row in rows))
    assert (shrunk.kind, shrunk.lossless) == ("table", True)
    assert shrunk.text.split("\n")[:3] == [
        'NAME STATUS RESTARTS "NOMINATED NODE" AGE',
        'web-0 Running 0 "" 2d',
        'web-1 Running "3 (5m ago)" "" 2d',
    ]


def test_the_commands_in_a_list_of_processes_stay_exact():
    rows = [f"root     {10**n:>7}  0.0  0.1 ?        sh -c 'echo a  b'" for n in range(6)]
    text = shrink("\n".join(["USER         PID %CPU %MEM TTY      COMMAND", *rows])).text
    assert text.split("\n")[:2] == [
        "USER PID %CPU %MEM TTY COMMAND",
        "root 1 0.0 0.1 ? sh -c 'echo a  b'",
    ]


MARKDOWN = f"| {'Plan':20} | {'Price':20} |\n|{'-' * 22}|{'-' * 21}:|\n" + "".join(
    f"| {f'plan  {n}':20} | {n or '':>20} |\n" for n in range(9)
)


def test_a_ruled_table_loses_only_the_padding_beside_its_bars():
    assert shrink(MARKDOWN).text.split("\n")[:4] == [
        "| Plan | Price |",
        "|---|---:|",
        "| plan  0 | |",
        "| plan  1 | 1 |",
    ]


def test_a_table_in_a_document_stays():
    assert shrink("".join(f"Paragraph {n}.\n\n" for n in range(9)) + MARKDOWN) is None


@pytest.mark.parametrize(
    "frame",
    [
        '  File "/shop/tree.py", line {n}, in walk{n}\n    return walk(node)\n    ^^^^^^\n',
        "\tat com.example.Tree.walk{n}(Tree.java:{n})\n",
        "    at async walk{n} (/shop/tree.js:{n}:9)\n",
        "    at /shop/tree.js:{n}:9\n",
    ],
)
class TestFrames:
    def test_recursion_is_given_once_with_its_count(self, frame):
        cycle = frame.format(n=1) + frame.format(n=2)
        text = shrink(f"Too deep\n{frame.format(n=0)}{cycle * 200}The end\n").text
        assert text.startswith(
            f"Too deep\n{frame.format(n=0)}{cycle}[The 2 frames above, 200 times in all]\nThe end"
        )

    def test_a_later_trace_keeps_its_error_and_its_own_frames(self, frame):
        shared = [frame.format(n=n) for n in range(20)]
        first, second = (f"Order {n} broke\n{frame.format(n=n)}" for n in (41, 42))
        text = shrink("".join([first, *shared, second, *shared])).text
        gap = "[… 18 frames as in an earlier trace …]\n"
        assert text.startswith("".join([first, *shared, second, shared[0], gap, shared[-1]]))
