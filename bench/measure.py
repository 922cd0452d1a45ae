"""Measures each row beside its baseline, and prints a table."""

import argparse
import json
import os
import platform
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from results import HEADINGS, NOT_MEASURED, Result
from rows import TOPICS
from rows.common import Row
from samplers import NotMeasured, Stage

FEWEST_PAIRS = 3
MOST_SPREAD = 0.1
MOST_SECONDS_PER_WEIGHT = 2
OVERTIME = 60  # seconds, after which no timed row starts
COLUMNS = "{:<52}{:>10}{:>10} {:<11}{:>9}{:>9}{:>9}  {}"


def sample(row: Row, stage: Stage, seconds: float | None) -> list[tuple[float, float]]:
    """Pairs of figure and baseline. Each goes first in turn, so drift favours neither."""
    if seconds is None and row.unit == "ns":
        raise NotMeasured("the run was out of time; give measure.py more --minutes")
    deadline = time.monotonic() + (seconds or 0)
    pairs = [(row.figure(stage), row.baseline(stage))]
    if row.unit != "ns":
        return pairs
    while len(pairs) < FEWEST_PAIRS or time.monotonic() < deadline:
        if len(pairs) % 2:
            baseline = row.baseline(stage)
            pairs.append((row.figure(stage), baseline))
        else:
            pairs.append((row.figure(stage), row.baseline(stage)))
    return pairs


def measure(topic: str, row: Row, stage: Stage, seconds: float | None) -> Result:
    result = Result(row.name, topic, row.cell, row.unit, row.against, row.score.name, row.target)
    try:
        result.samples = sample(row, stage, seconds)
    except NotMeasured as reason:
        result.verdict = f"{NOT_MEASURED}{reason}"
        return result
    except subprocess.CalledProcessError as error:
        result.verdict = f"failed with status {error.returncode}"
        print(shlex.join(error.cmd), error.stderr, sep="\n", end="", file=sys.stderr)
        return result
    except (subprocess.TimeoutExpired, OSError, ValueError) as error:
        result.verdict = f"failed: {error}"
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


def measure_all(rows: list[tuple[str, Row]], stage: Stage, seconds: float) -> list[Result]:
    """Each row gets its share of the time that is left, so slow rows shorten the later ones."""
    end = time.monotonic() + seconds
    weights = sum(row.weight for _, row in rows)
    results = []
    print(COLUMNS.format(*HEADINGS))
    for topic, row in rows:
        began = time.monotonic()
        share = row.weight * min((end - began) / weights, MOST_SECONDS_PER_WEIGHT)
        weights -= row.weight
        result = measure(topic, row, stage, share if began < end + OVERTIME else None)
        result.seconds = round(time.monotonic() - began, 1)
        print(COLUMNS.format(*result.columns()).rstrip(), flush=True)
        results.append(result)
    return results


def describe_host(stage: Stage) -> dict[str, str]:
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    return {
        "cpu": f"{cpu['model name']} (family {cpu['cpu family']}, model {cpu['model']})",
        "cpus": str(os.cpu_count()),
        "load": f"{os.getloadavg()[0]:.1f}",
        "virtual": "a virtual machine" if "hypervisor" in cpu["flags"].split() else "bare metal",
        "kernel": platform.release(),
        "runs": f"in QEMU, since {stage.why_emulate}" if stage.why_emulate else "natively",
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows whose names hold one of these")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build directory")
    parser.add_argument("--json", type=Path, help="also write the results and all samples here")
    parser.add_argument("--minutes", type=float, default=8, help="the time that all rows share")
    options = parser.parse_args()
    rows = [(topic, row) for topic, members in TOPICS.items() for row in members]
    for word in options.words:
        if not any(word in row.name for _, row in rows):
            parser.error(f"no row has '{word}' in its name; bench/rows/ lists them")
    rows = [pair for pair in rows if any(word in pair[1].name for word in options.words or [""])]

    with tempfile.TemporaryDirectory(prefix="jenny-bench-") as directory:
        stage = Stage(options.build, Path(directory))
        host = describe_host(stage)
        print("{cpu}, Linux {kernel}; the monitor runs {runs}\n".format(**host))
        results = measure_all(rows, stage, options.minutes * 60)

    if options.json:
        report = {"host": host, "whole": not options.words, "rows": [*map(asdict, results)]}
        options.json.write_text(json.dumps(report, indent=1) + "\n")
    return any(result.verdict.startswith("failed") for result in results)


if __name__ == "__main__":
    sys.exit(main())
