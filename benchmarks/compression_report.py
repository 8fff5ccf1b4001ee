"""The comparison's tables and its plot."""

import re
from pathlib import Path

COLUMNS = {
    "shrink": ("saved", "kept", "cost", "rewrites"),
    "budget": ("kept", "cost", "broken", "over"),
    "logs": ("saved", "faults"),
}
COLOURS = {
    "offturn": "#0b6bcb",
    "offturn with retrieval": "#6fb1f2",
    "Headroom": "#d9822b",
    "LangChain trim": "#6b7280",
    "LangChain clear": "#b4b9c2",
}

Rows = dict[tuple[str, str], dict]
"""The figures for each file and method."""


def cell(name: str, value: float | str) -> str:
    if isinstance(value, str):
        return value
    return f"{value:.2f}" if name == "cost" else f"{value:.1%}".replace(".0%", "%")


def table(mode: str, rows: Rows) -> str:
    names = COLUMNS[mode]
    lines = [["Data", "Method", *names], ["---", "---", *["---:"] * len(names)]]
    for (data, method), figures in rows.items():
        cells = [method, *(cell(name, figures[name]) for name in names)]
        lines.append([data, *(f"**{each}**" if "offturn" in method else each for each in cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def put_table(page: Path, mode: str, text: str) -> None:
    """Replaces what stands between `<!-- mode -->` and `<!-- end -->`."""
    place = re.compile(rf"(<!-- {mode} -->\n).*?(<!-- end -->)", re.DOTALL)
    before = page.read_text(encoding="utf-8")
    page.write_text(place.sub(lambda m: f"{m[1]}{text}\n{m[2]}", before), encoding="utf-8")


def plot(results: dict[str, Rows], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 5), layout="constrained")
    saved, cost, faulty = figure.subplots(1, 3, width_ratios=(1.3, 1, 1))
    bars(
        saved,
        "Tool output saved, no budget\n(more is better)",
        "saved",
        results["shrink"] | results["logs"],
    )
    bars(cost, "Input cost on a budget\n(1.00 is no compression)", "cost", results["budget"])
    failed = {
        key: {"failed": max(row["broken"], row["over"])} for key, row in results["budget"].items()
    }
    bars(faulty, "Contexts broken or over budget\n(the larger of the two)", "failed", failed)
    handles, labels = cost.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def bars(axes, title: str, name: str, rows: Rows) -> None:
    files = list(dict.fromkeys(data for data, _ in rows))
    methods = list(dict.fromkeys(method for _, method in rows))
    height = 0.8 / len(methods)
    for order, method in enumerate(methods):
        values = [rows[data, method][name] for data in files]
        places = [at - 0.4 + (order + 0.5) * height for at in range(len(files))]
        drawn = axes.barh(places, values, height, color=COLOURS[method], label=method)
        axes.bar_label(drawn, [cell(name, value) for value in values], padding=3, fontsize=9)
    axes.set_yticks(range(len(files)), files)
    axes.set_title(title, loc="left", fontsize=11)
    axes.set_xticks([])
    axes.margins(x=0.2)
    axes.invert_yaxis()
    axes.spines[["top", "right", "bottom"]].set_visible(False)
