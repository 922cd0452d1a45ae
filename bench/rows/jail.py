"""Policies on paths."""

from samplers import operation, start, with_rules, work

from .common import BUBBLEWRAP, JAIL, NATIVE, Row, if_it_runs

GIT_STATUS = "/usr/bin/git status"


def jailed_call(name: str, operation_name: str, target: float | None = None) -> Row:
    figure, native = (operation(how, "syscalls", operation_name) for how in (JAIL, NATIVE))
    return Row(f"jail: {name}", figure, native, target)


ROWS = [
    Row(
        "jail: start",
        start("@jenny run --mechanism dispatch", "/bin/true"),
        if_it_runs(BUBBLEWRAP, start(BUBBLEWRAP, "/bin/true")),
        target=1,
        against="bubblewrap",
    ),
    jailed_call("open and close", "open", 1.7),
    jailed_call("open and close, relative", "open-relative", 1.7),
    jailed_call("stat", "stat"),
    Row(
        "jail: git status",
        work(JAIL, GIT_STATUS, "repository", 5000),
        work(NATIVE, GIT_STATUS, "repository", 5000),
        target=1.9,
        weight=4,
    ),
    Row("jail: 10,000 rules", with_rules(JAIL, 10000), with_rules(JAIL, 10), 1.2, "10 rules"),
]
