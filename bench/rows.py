"""What `make bench` measures, and the targets."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

from samplers import (
    Sampler,
    Stage,
    count,
    operation,
    resident,
    spread,
    start,
    whole,
    with_module,
    with_rules,
    work,
)

# Launchers: what stands before a command. @ is the build directory.
NATIVE = ""
BUBBLEWRAP = "/usr/bin/bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp"
DISPATCH = "LD_PRELOAD=@libjenny.so MECHANISM=dispatch"
RUN = "@jenny run --filter base-mpk --mechanism dispatch"
JAIL = "@jenny run --mechanism dispatch --rw . --deny .env"
STORAGE = "@jenny run --mechanism dispatch --filter localstorage --storage ."

GIT_STATUS = "/usr/bin/git status"
BUILD = "/bin/sh -c './configure && make -B'"


@dataclass(frozen=True)
class Score:
    """What a target bounds, given a figure and its baseline."""

    name: str
    compute: Callable[[float, float], float]
    format: str


RATIO = Score("ratio", operator.truediv, "{:.2f}x")
EXCESS = Score("excess", operator.sub, "{:+.0f}")
FIGURE = Score("figure", lambda figure, _: figure, "{:g}")


@dataclass(frozen=True)
class Row:
    name: str
    figure: Sampler
    baseline: Sampler
    target: float | None = None
    against: str = "native"
    unit: str = "ns"
    score: Score = RATIO


def call(name: str, operation_name: str, target: float | None = None) -> Row:
    figure, native = (operation(how, "syscalls", operation_name) for how in (DISPATCH, NATIVE))
    return Row(name, figure, native, target)


def counted(name: str, what: str, target: float) -> Row:
    figure, native = (count(how, "syscalls", name, what) for how in (DISPATCH, NATIVE))
    return Row(f"{name}: {what}", figure, native, target, unit="", score=FIGURE)


def application(name: str, target: float, kind: str, size: int, command: str) -> Row:
    figure, native = (work(how, f"/usr/bin/{command}", kind, size) for how in (DISPATCH, NATIVE))
    return Row(f"app: {name}", figure, native, target)


def start_up(name: str, target: float, root: bool) -> Row:
    figure, native = (start(how, "/bin/true", root) for how in (DISPATCH, NATIVE))
    return Row(f"start: {name}", figure, native, target)


def run_true(name: str, target: float, root: bool) -> Row:
    figure, native = (start(how, "/bin/true", root) for how in (RUN, NATIVE))
    return Row(f"run: {name}", figure, native, target)


def run(name: str, target: float, kind: str, size: int, command: str, root: bool = False) -> Row:
    figure, native = (whole(how, f"/usr/bin/{command}", kind, size, root) for how in (RUN, NATIVE))
    return Row(f"run: {name}", figure, native, target)


def jailed_call(name: str, operation_name: str, target: float | None = None) -> Row:
    figure, native = (operation(how, "syscalls", operation_name) for how in (JAIL, NATIVE))
    return Row(f"jail: {name}", figure, native, target)


def jailed_git(name: str, figure: Sampler) -> Row:
    return Row(f"{name}: git status", figure, work(NATIVE, GIT_STATUS, "repository", 5000), 2.2)


def memory(what: str, target: float) -> Row:
    figure, native = (resident(how, what) for how in (DISPATCH, NATIVE))
    return Row(f"memory: {what}", figure, native, target, unit="KB", score=EXCESS)


def api(name: str) -> Sampler:
    return operation("MECHANISM=dispatch", "domains", name)


def dcall(name: str, operation_name: str, floor: str, target: float) -> Row:
    return Row(name, api(operation_name), operation(NATIVE, "floors", floor), target, "floor")


def dcall_count(what: str, target: float) -> Row:
    figure = count("MECHANISM=dispatch", "domains", "isolated", what)
    floor = count(NATIVE, "floors", "wrpkru-fs", what)
    return Row(f"dcall: {what}", figure, floor, target, "floor", unit="", score=FIGURE)


def library(name: str) -> Sampler:
    return operation("MECHANISM=dispatch", "libraries", name)


def library_count(what: str, target: float) -> Row:
    figure = count("MECHANISM=dispatch", "libraries", "empty", what)
    floor = count(NATIVE, "floors", "wrpkru-fs", what)
    return Row(f"library: {what}", figure, floor, target, "floor", unit="", score=FIGURE)


def filter_cost(stage: Stage) -> float:
    return api("filtered")(stage) - api("unfiltered")(stage)


def two_threads(name: str) -> Row:
    """Two threads share the work, so 1.9 times the rate is 0.526 times the time."""
    both = spread("MECHANISM=dispatch", "domains", f"{name}-2")
    return Row(f"two threads: {name}", both, api(name), 1 / 1.9, "one")


def mechanism(name: str, wrap: Callable[[Sampler], Sampler] = lambda same: same) -> list[Row]:
    """An unfiltered call, a filtered one and a start."""
    how = f"LD_PRELOAD=@libjenny.so MECHANISM={name}"
    pairs = {
        "getppid": [operation(launcher, "syscalls", "getppid") for launcher in (how, NATIVE)],
        "prctl": [operation(launcher, "syscalls", "prctl") for launcher in (how, NATIVE)],
        "start": [start(launcher, "/bin/true", False) for launcher in (how, NATIVE)],
    }
    return [Row(f"{name}: {what}", wrap(ours), native) for what, (ours, native) in pairs.items()]


ROWS = [
    Row(
        "getppid: to the floor",
        operation(DISPATCH, "syscalls", "getppid"),
        operation(NATIVE, "floors", "dispatch"),
        target=1.10,
        against="floor",
    ),
    call("getppid: to native", "getppid"),
    counted("getppid", "instructions", 70),
    counted("getppid", "wrpkru", 4),
    counted("getppid", "signals", 0),
    call("prctl: to native", "prctl"),
    call("open and close", "open"),
    call("mmap and munmap", "mmap"),
    call("send and catch a signal", "signal", 1.2),
    call("start and join a thread", "thread"),
    call("fork and wait", "fork"),
    dcall("dcall: isolated", "isolated", "wrpkru-fs", 1.2),
    dcall("dcall: JENNY_HOST_WRITE", "shared", "wrpkru", 1.15),
    dcall_count("instructions", 130),
    dcall_count("wrpkru", 4),
    Row("dcall: key recycled", api("recycled"), api("isolated"), 10000, "dcall", score=FIGURE),
    Row("filter: empty, added", filter_cost, api("isolated"), 1.5, "dcall"),
    Row("filter: denied getppid", api("denied"), api("unfiltered"), against="allowed"),
    two_threads("isolated"),
    two_threads("filtered"),
    Row("library: call", library("empty"), operation(NATIVE, "floors", "wrpkru-fs"), 1.3, "floor"),
    Row("library: call, to a process", library("empty"), library("process"), against="futex"),
    library_count("instructions", 170),
    library_count("wrpkru", 4),
    Row("library: zlib, 4 KB", library("zlib"), library("zlib-native"), 1.02),
    Row("library: Mbed TLS, 16 KB", library("mbedtls"), library("mbedtls-native"), 1.02),
    Row("library: open", library("open"), library("empty"), 3e6, "call", score=FIGURE),
    Row("library: reset", library("reset"), library("open"), 0.2, "open"),
    application("zip -r", 1.03, "tree", 5000, "zip -qr - tree"),
    application("openssl dgst", 1.03, "signing", 65536, "openssl dgst -sha512 -sign key.pem text"),
    application(
        "ffmpeg",
        1.03,
        "video",
        100,
        "ffmpeg -v error -s 160x120 -i video.yuv -c:v libx264 -threads 3 -f h264 -",
    ),
    application("git status", 1.15, "repository", 5000, "git status"),
    application("ls -lR", 1.15, "tree", 5000, "ls -lR tree"),
    application(
        "dd bs=1k", 1.4, "none", 100000, "dd if=/dev/zero of=/dev/null bs=1k count={size}"
    ),
    start_up("/bin/true as a user", 2.5, root=False),
    start_up("/bin/true as root", 4, root=True),
    run_true("/bin/true as a user", 4, root=False),
    run_true("/bin/true as root", 5.5, root=True),
    Row(
        "run: /bin/true in the jail",
        start("@jenny run --mechanism dispatch", "/bin/true", False),
        start(BUBBLEWRAP, "/bin/true", False),
        target=1,
        against="bubblewrap",
    ),
    run("make as a user", 1.3, "project", 8, "make -B"),
    run("make as root", 2, "project", 8, "make -B", root=True),
    run("node", 1.10, "javascript", 1000, "node work.js"),
    jailed_call("open and close", "open", 1.7),
    jailed_call("open and close, relative", "open-relative", 1.7),
    jailed_call("stat", "stat"),
    jailed_git("jail", work(JAIL, GIT_STATUS, "repository", 5000)),
    jailed_git("localstorage", work(STORAGE, GIT_STATUS, "storage", 5000)),
    Row(
        "jail: configure and make",
        whole(JAIL, BUILD, "configured", 8),
        whole(NATIVE, BUILD, "configured", 8),
        2,
    ),
    Row("jail: 10,000 rules", with_rules(JAIL, 10000), with_rules(JAIL, 10), 1.2, "10 rules"),
    *mechanism("pku-user-delegate", with_module),
    *mechanism("seccomp-ptrace"),
    Row(
        "seccomp-ptrace: in stops",
        operation("LD_PRELOAD=@libjenny.so MECHANISM=seccomp-ptrace", "syscalls", "prctl"),
        operation(NATIVE, "floors", "stop"),
        target=4,
        against="stop",
    ),
    *mechanism("libc-indirect"),
    memory("process", 2048),
    memory("thread", 64),
]
