"""Puts the figures of a whole run between the marks of a page, and draws its charts."""

import argparse
import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from charts import draw
from results import HEADINGS, NOT_MEASURED, Result

BLOCK = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
BLOCK_BYTES = 65536


def table(headings: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    texts = [headings, ["---"] * len(headings), *lines]
    escaped = ([text.replace("|", r"\|") for text in line] for line in texts)
    return "".join(f"| {' | '.join(line)} |\n" for line in escaped)


def short_verdict(result: Result) -> str:
    return "not measured" if result.verdict.startswith(NOT_MEASURED) else result.verdict.lower()


def listing(results: list[Result]) -> str:
    return table(HEADINGS, [[*result.columns()[:-1], short_verdict(result)] for result in results])


def cell_text(result: Result | None) -> str:
    if result is None:
        return ""
    if result.score is None:
        return short_verdict(result)
    text = f"{result.scored(result.score)} ±{result.scored(result.spread).removesuffix('x')}"
    if result.target is None:
        return text
    return f"{text} ({result.scored(result.target)}: {short_verdict(result)})"


def native_text(result: Result) -> str:
    if result.topic == "bandwidth" and result.baseline:
        return f"{BLOCK_BYTES / result.baseline:.1f} GB/s"
    return result.quantity(result.baseline)


def grid(results: list[Result]) -> str:
    """Lines and columns with no figure at all are left to the list of what was not measured."""
    cells = {result.cell: result for result in results if result.cell}
    measured = [cell for cell, result in cells.items() if result.score is not None]
    lines, columns = (list(dict.fromkeys(cell[side] for cell in measured)) for side in (0, 1))
    body = []
    for line in lines:
        first = next(cells[cell] for cell in measured if cell[0] == line)
        texts = [cell_text(cells.get((line, column))) for column in columns]
        body.append([line, native_text(first), *texts])
    return table(["", "native", *columns], body)


def topic_text(topic: str, results: list[Result], page: Path) -> str:
    if not any(result.cell and result.score for result in results):
        return listing(results)
    chart = Path("charts", f"{topic}.svg")
    (page.parent / chart.parent).mkdir(exist_ok=True)
    draw(results, page.parent / chart)
    return f"{grid(results)}\n![The table above, as a chart]({chart})\n"


def host_text(host: dict[str, str], results: list[Result]) -> str:
    minutes = sum(result.seconds for result in results) / 60
    return (
        "{cpu}, {cpus} CPUs of {virtual}, Linux {kernel}.\n".format(**host)
        + f"The run took {minutes:.1f} minutes. The load average before it was {host['load']}.\n"
    )


def targets_text(results: list[Result]) -> str:
    verdicts: dict[str, list[str]] = {}
    for result in results:
        if result.target is not None:
            verdicts.setdefault(short_verdict(result), []).append(result.name)
    unlisted = ("met", "not measured")
    lines = [
        [verdict, str(len(names)), "" if verdict in unlisted else "; ".join(names)]
        for verdict, names in sorted(verdicts.items())
    ]
    return table(["Verdict", "Targets", "Rows"], lines)


def unmeasured_text(results: list[Result]) -> str:
    reasons = [r.verdict.removeprefix(NOT_MEASURED) for r in results if r.score is None]
    lines = [[str(reasons.count(reason)), reason] for reason in dict.fromkeys(reasons)]
    return table(["Rows", "Reason"], lines) if lines else "Every row was measured.\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("page", type=Path)
    options = parser.parse_args()
    if not options.json.exists():
        sys.exit(f"there is no {options.json}; run make bench first")
    report = json.loads(options.json.read_text())
    results = [Result(**row) for row in report["rows"]]
    for result in results:
        result.cell = result.cell and (result.cell[0], result.cell[1])  # JSON has no tuples
    if not report["whole"]:
        sys.exit(f"{options.json} holds only some rows; run make bench without ROWS")
    text = options.page.read_text()

    blocks = {
        "host": host_text(report["host"], results),
        "targets": targets_text(results),
        "unmeasured": unmeasured_text(results),
    }
    for topic in dict.fromkeys(result.topic for result in results):
        blocks[topic] = topic_text(topic, [r for r in results if r.topic == topic], options.page)
    if odd := set(blocks) ^ {match[2] for match in BLOCK.finditer(text)}:
        sys.exit(f"{options.page} and the run must have the same tables; one lacks {sorted(odd)}")
    options.page.write_text(BLOCK.sub(lambda at: f"{at[1]}\n{blocks[at[2]]}\n{at[3]}", text))


if __name__ == "__main__":
    main()
