"""Draws a grid of results as an SVG file."""

from pathlib import Path

from matplotlib import rc_context, ticker  # type: ignore[import]
from matplotlib.figure import Figure  # type: ignore[import]

from results import Result

COLOURS = ["#0072b2", "#009e73", "#e69f00", "#d55e00", "#cc79a7", "#555555"]
MARKERS = "osD^vP"
TICKS = [0.1, 0.2, 0.5, 1, 2, 3, 5, 10, 20, 50, 100, 200, 500]


def draw(results: list[Result], path: Path) -> None:
    """A band for each line, and in it a dot for each column, with the spread as a whisker."""
    dots = {
        result.cell: (result.score, result.spread or 0)
        for result in results
        if result.cell and result.score and result.score > 0
    }
    lines, columns = (list(dict.fromkeys(cell[side] for cell in dots)) for side in (0, 1))
    figure = Figure(figsize=(8, 1.1 + 0.5 * len(lines)), layout="constrained")
    axes = figure.subplots()
    for index, column in enumerate(columns):
        shift = 0.8 * ((index + 0.5) / len(columns) - 0.5)
        heights = [place + shift for place, line in enumerate(lines) if (line, column) in dots]
        scores, spreads = zip(*(dots[line, column] for line in lines if (line, column) in dots))
        style = {"fmt": MARKERS[index], "color": COLOURS[index], "markersize": 5, "linewidth": 1}
        axes.errorbar(scores, heights, xerr=spreads, label=column, **style)
    for place in range(0, len(lines), 2):
        axes.axhspan(place - 0.5, place + 0.5, color="#f2f2f2", zorder=0)

    ratios = [1, *(score for score, _ in dots.values())]
    axes.set(xscale="log", xlim=(min(ratios) / 1.15, max(ratios) * 1.25))
    axes.set_ylim(len(lines) - 0.5, -0.5)
    axes.set_xlabel("time, relative to native (logarithmic; less is better)")
    is_wide = max(ratios) > 60 * min(ratios)
    axes.xaxis.set_major_locator(ticker.FixedLocator(TICKS if is_wide else [1.5, *TICKS]))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.set_yticks(range(len(lines)), lines)
    axes.grid(axis="x", color="#dddddd")
    axes.axvline(1, color="black", linewidth=0.8)
    figure.legend(*axes.get_legend_handles_labels(), loc="upper center", ncol=3, frameon=False)
    figure.get_layout_engine().set(rect=(0, 0, 1, 1 - 0.5 / figure.get_figheight()))
    with rc_context({"svg.hashsalt": "jenny", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
