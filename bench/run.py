"""Measures each row beside its baseline, and prints a table."""

import argparse
import json
import platform
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rows import ROWS, Row
from samplers import NotMeasured, Stage

FEWEST_PAIRS = 8
MOST_SPREAD = 0.1
COLUMNS = "{:<28}{:>11}{:>11} {:<7}{:>8}{:>9}{:>8}  {}"


@dataclass
class Result:
    name: str
    unit: str
    against: str
    score_kind: str
    target: float | None
    verdict: str = ""
    figure: float | None = None
    baseline: float | None = None
    score: float | None = None
    spread: float | None = None
    samples: list[tuple[float, float]] = field(default_factory=list)


def sample(row: Row, stage: Stage, seconds: float) -> list[tuple[float, float]]:
    """Pairs of figure and baseline. Each goes first in turn, so drift favours neither."""
    pairs = [(row.figure(stage), row.baseline(stage))]
    if row.unit != "ns":
        return pairs
    pairs.clear()  # that round warmed the caches
    deadline = time.monotonic() + seconds
    while len(pairs) < FEWEST_PAIRS or time.monotonic() < deadline:
        baseline = row.baseline(stage)
        pairs.append((row.figure(stage), baseline))
        pairs.append((row.figure(stage), row.baseline(stage)))
    return pairs


def measure(row: Row, stage: Stage, seconds: float) -> Result:
    result = Result(row.name, row.unit, row.against, row.score.name, row.target)
    try:
        result.samples = sample(row, stage, seconds)
    except NotMeasured as reason:
        result.verdict = f"not measured: {reason}"
        return result
    except subprocess.CalledProcessError as error:
        result.verdict = f"failed with status {error.returncode}"
        print(shlex.join(error.cmd), error.stderr, sep="\n", end="", file=sys.stderr)
        return result

    scores = [row.score.compute(*pair) for pair in result.samples]
    result.figure = statistics.median(figure for figure, _ in result.samples)
    result.baseline = statistics.median(baseline for _, baseline in result.samples)
    result.score = score = statistics.median(scores)
    if len(scores) > 1:
        result.spread = statistics.median(abs(other - score) for other in scores)
    if result.spread and result.spread > MOST_SPREAD * abs(score):
        result.verdict = "too noisy to tell"
    elif row.target is not None:
        result.verdict = "met" if score <= row.target else "MISSED"
    return result


def quantity(value: float | None, unit: str) -> str:
    if value is None:
        return "-"
    if unit == "ns" and value >= 1e4:
        return f"{value / 1e6:.1f} ms" if value >= 1e7 else f"{value / 1e3:.1f} us"
    return f"{value:.0f} {unit}" if unit else f"{value:g}"


def line(row: Row, result: Result) -> str:
    def score(value: float | None) -> str:
        return "-" if value is None else row.score.format.format(value)

    return COLUMNS.format(
        row.name,
        quantity(result.figure, row.unit),
        quantity(result.baseline, row.unit),
        row.against,
        score(result.score),
        "-" if result.spread is None else f"±{result.spread:.2f}",
        score(row.target),
        result.verdict,
    ).rstrip()


def describe_host(stage: Stage) -> dict[str, str]:
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    return {
        "cpu": f"{cpu['model name']} (family {cpu['cpu family']}, model {cpu['model']})",
        "kernel": platform.release(),
        "runs": f"in QEMU, since {stage.why_emulate}" if stage.why_emulate else "natively",
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows whose names hold one of these")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build directory")
    parser.add_argument("--json", type=Path, help="also write the results and all samples here")
    parser.add_argument("--seconds", type=float, default=4, help="sampling time for a timed row")
    options = parser.parse_args()
    for word in options.words:
        if not any(word in row.name for row in ROWS):
            parser.error(f"no row has '{word}' in its name; bench/rows.py lists them")
    rows = [row for row in ROWS if any(word in row.name for word in options.words or [""])]

    results = []
    with tempfile.TemporaryDirectory(prefix="jenny-bench-") as directory:
        stage = Stage(options.build, Path(directory))
        host = describe_host(stage)
        print("{cpu}, Linux {kernel}; the monitor runs {runs}\n".format(**host))
        print(COLUMNS.format("", "Jenny", "baseline", "", "result", "spread", "target", "").rstrip())
        for row in rows:
            results.append(measure(row, stage, options.seconds))
            print(line(row, results[-1]), flush=True)

    if options.json:
        report = {"host": host, "rows": [asdict(result) for result in results]}
        options.json.write_text(json.dumps(report, indent=1) + "\n")
    return any(result.verdict.startswith("failed") for result in results)


if __name__ == "__main__":
    sys.exit(main())
