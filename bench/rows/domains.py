"""Dcalls, filters and recycled keys."""

from samplers import Sampler, Stage, count, operation, spread

from .common import FIGURE, NATIVE, Row


def api(name: str) -> Sampler:
    return operation("MECHANISM=dispatch", "domains", name)


def dcall(name: str, operation_name: str, floor: str, target: float) -> Row:
    return Row(name, api(operation_name), operation(NATIVE, "floors", floor), target, "floor")


def dcall_count(what: str, target: float) -> Row:
    figure = count("MECHANISM=dispatch", "domains", "isolated", what)
    floor = count(NATIVE, "floors", "wrpkru-fs", what)
    return Row(f"dcall: {what}", figure, floor, target, "floor", unit="", score=FIGURE)


def filter_cost(stage: Stage) -> float:
    return api("filtered")(stage) - api("unfiltered")(stage)


def two_threads(name: str) -> Row:
    """Two threads share the work, so 1.9 times the rate is 0.526 times the time."""
    both = spread("MECHANISM=dispatch", "domains", f"{name}-2")
    return Row(f"two threads: {name}", both, api(name), 1 / 1.9, "one")


REKEY = operation(NATIVE, "floors", "rekey")

ROWS = [
    dcall("dcall: isolated", "isolated", "wrpkru-fs", 1.2),
    dcall("dcall: JENNY_HOST_WRITE", "shared", "wrpkru", 1.15),
    dcall_count("instructions", 130),
    dcall_count("wrpkru", 4),
    Row("dcall: key recycled", api("recycled"), REKEY, 10000, "floor", score=FIGURE),
    Row("filter: empty, added", filter_cost, api("isolated"), 1.5, "dcall"),
    Row("filter: denied getppid", api("denied"), api("unfiltered"), against="allowed"),
    two_threads("isolated"),
    two_threads("filtered"),
]
