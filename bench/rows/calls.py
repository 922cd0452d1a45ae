"""Single calls against their floors, and what they execute."""

from samplers import count, operation

from .common import DISPATCH, FIGURE, NATIVE, Row, if_it_runs

TRACED = "LD_PRELOAD=@libjenny.so MECHANISM=seccomp-ptrace"


def counted(name: str, what: str, target: float) -> Row:
    figure, native = (count(how, "syscalls", name, what) for how in (DISPATCH, NATIVE))
    return Row(f"{name}: {what}", figure, native, target, unit="", score=FIGURE)


ROWS = [
    Row(
        "getppid: to the floor",
        operation(DISPATCH, "syscalls", "getppid"),
        operation(NATIVE, "floors", "dispatch"),
        target=1.10,
        against="floor",
    ),
    counted("getppid", "instructions", 70),
    counted("getppid", "wrpkru", 4),
    counted("getppid", "signals", 0),
    Row(
        "prctl: under a base rule",
        operation(DISPATCH, "syscalls", "prctl"),
        operation(NATIVE, "syscalls", "prctl"),
    ),
    Row(
        "prctl: seccomp-ptrace, in stops",
        if_it_runs(TRACED, operation(TRACED, "syscalls", "prctl")),
        operation(NATIVE, "floors", "stop"),
        target=4,
        against="stop",
    ),
]
