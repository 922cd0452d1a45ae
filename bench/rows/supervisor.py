"""seccomp-user, beside the least that its mechanism can cost and beside its peers."""

from samplers import operation, start, whole, work

from .common import BUBBLEWRAP, NATIVE, PEERS, Row, if_it_runs
from .jail import GIT_STATUS

RUN = "@jenny run --mechanism seccomp-user"
JAIL = f"{RUN} --rw . --deny .env"
PROOT = PEERS["proot"]


def call(name: str, called: str, floor: str, target: float | None = None) -> Row:
    figure, least = operation(JAIL, "syscalls", called), operation(NATIVE, "floors", floor)
    return Row(f"seccomp-user: {name}", figure, least, target, f"{floor} floor")


ROWS = [
    call("unfiltered call", "getppid", "seccomp", 1.05),
    call("supervised call", "prctl", "notification", 2.5),
    call("stat", "stat", "notification"),
    call("open and close", "open", "notification"),
    Row(
        "seccomp-user: start",
        start(RUN, "/bin/true"),
        if_it_runs(BUBBLEWRAP, start(BUBBLEWRAP, "/bin/true")),
        target=1,
        against="bubblewrap",
    ),
    Row(
        "seccomp-user: git status",
        work(JAIL, GIT_STATUS, "repository", 5000),
        if_it_runs(PROOT, work(PROOT, GIT_STATUS, "repository", 5000)),
        target=0.2,
        against="proot",
        weight=4,
    ),
    Row(
        "seccomp-user: make",
        whole(JAIL, "/usr/bin/make -B", "project", 8),
        whole(NATIVE, "/usr/bin/make -B", "project", 8),
        target=1.3,
        weight=4,
    ),
]
