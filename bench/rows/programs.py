"""Start-up, builds and memory."""

from samplers import resident, start, whole

from .common import DISPATCH, EXCESS, MODULE, NATIVE, RUN, Row, if_it_runs


def start_up(name: str, how: str, target: float | None = None, root: bool = False) -> Row:
    figure, native = (start(launcher, "/bin/true", root) for launcher in (how, NATIVE))
    if how not in (DISPATCH, RUN):
        figure = if_it_runs(how, figure)
    return Row(f"start: {name}", figure, native, target)


def make(name: str, target: float, root: bool) -> Row:
    figure, native = (whole(how, "/usr/bin/make -B", "project", 8, root) for how in (RUN, NATIVE))
    return Row(f"make: {name}", figure, native, target, weight=4)


def memory(what: str, target: float) -> Row:
    figure, native = (resident(how, what) for how in (DISPATCH, NATIVE))
    return Row(f"memory: {what}", figure, native, target, unit="KB", score=EXCESS)


ROWS = [
    start_up("preloaded", DISPATCH, 2),
    start_up("preloaded, as root", DISPATCH, 4, root=True),
    start_up("jenny run, as root", RUN, 5.5, root=True),
    start_up("pku-user-delegate", MODULE),
    start_up("seccomp-ptrace", "LD_PRELOAD=@libjenny.so MECHANISM=seccomp-ptrace"),
    start_up("libc-indirect", "LD_PRELOAD=@libjenny.so MECHANISM=libc-indirect"),
    make("jenny run", 1.3, root=False),
    make("jenny run, as root", 2, root=True),
    memory("process", 2048),
    memory("thread", 64),
]
