"""The same work under Jenny and under its peers."""

from collections.abc import Callable

from samplers import Sampler, operation, start, whole, work

from .common import DISPATCH, JAIL, MODULE, NATIVE, PEERS, RUN, STORAGE, Row, if_it_runs

BASE, LOCAL, JAILED, WITH_MODULE = "base-mpk", "localstorage", "jail", "with the module"
PRELOADED = {BASE: DISPATCH, WITH_MODULE: MODULE, LOCAL: STORAGE, **PEERS}
STARTED = {BASE: RUN, JAILED: JAIL, **PEERS}

Targets = dict[str, float]


def line(
    title: tuple[str, str],
    under: Callable[[str], Sampler],
    launchers: dict[str, str],
    targets: Targets,
    weight: float,
) -> list[Row]:
    """A cell with a target gets more of the time, since its verdict may hang on a percent."""
    prefix, name = title
    return [
        Row(
            f"{prefix}: {name}, {column}",
            if_it_runs(how, under(how)) if column in (*PEERS, WITH_MODULE) else under(how),
            under(NATIVE),
            targets.get(column),
            weight=weight * (4 if column in targets else 1),
            cell=(name, column),
        )
        for column, how in launchers.items()
    ]


def probed(prefix: str, name: str, called: str, targets: Targets | None = None) -> list[Row]:
    def under(how: str) -> Sampler:
        return operation(how, "syscalls", called)

    return line((prefix, name), under, PRELOADED, targets or {}, 0.6)


def application(name: str, targets: Targets, kind: str, size: int, command: str) -> list[Row]:
    def under(how: str) -> Sampler:
        return work(how, f"/usr/bin/{command}", kind, size)

    return line(("app", name), under, PRELOADED, {WITH_MODULE: 1.03, **targets}, 1.5)


def command(name: str, targets: Targets, kind: str, size: int, words: str) -> list[Row]:
    return line(("run", name), lambda how: whole(how, words, kind, size), STARTED, targets, 2)


LATENCY = [
    *probed("latency", "stat", "stat"),
    *probed("latency", "pipe, there and back", "pipe"),
    *probed("latency", "select, 100 descriptors", "select"),
    *probed("latency", "mmap and munmap", "mmap"),
    *probed("latency", "page fault", "fault"),
    *probed("latency", "fork and wait", "fork"),
    *probed("latency", "fork, exec and wait", "exec"),
    *probed("latency", "start and join a thread", "thread"),
    *probed("latency", "install a handler", "sigaction"),
    *probed("latency", "send and catch a signal", "signal", {BASE: 1.11, WITH_MODULE: 1.11}),
]

BANDWIDTH = [
    *probed("bandwidth", "read a file", "file-read"),
    *probed("bandwidth", "write a file", "file-write"),
    *probed("bandwidth", "pipe", "pipe-stream"),
    *probed("bandwidth", "Unix socket", "socket-stream"),
]

FFMPEG = "ffmpeg -nostdin -v error -s 160x120 -i video.yuv -c:v libx264 -threads 3 -f h264 -"
DD = "dd if=/dev/zero of=/dev/null bs=1k count={size}"

APPLICATIONS = [
    *application("dd bs=1k", {BASE: 1.35}, "none", 20000, DD),
    *application("git status", {BASE: 1.12, LOCAL: 1.9}, "repository", 5000, "git status"),
    *application("ls -lR", {BASE: 1.12}, "tree", 5000, "ls -lR tree"),
    *application("zip -r", {BASE: 1.03}, "tree", 2000, "zip -qr - tree"),
    *application(
        "openssl dgst", {BASE: 1.03}, "signing", 32768, "openssl dgst -sha512 -sign key.pem text"
    ),
    *application("ffmpeg", {BASE: 1.03}, "video", 100, FFMPEG),
]

SHORT_PROCESSES = "/bin/sh -c 'for n in $(seq 100); do /bin/true; done'"
MAPPING = "/usr/bin/python3 -Ic 'import mmap\nfor n in range(10000): mmap.mmap(-1, 65536)[0] = 1'"
BUILD = "/bin/sh -c './configure && make -B'"

COMMANDS = [
    *line(("run", "/bin/true"), lambda how: start(how, "/bin/true"), STARTED, {BASE: 4}, 0.6),
    *command("100 short processes", {}, "none", 1, SHORT_PROCESSES),
    *command("10,000 mappings", {}, "none", 1, MAPPING),
    *command("node, doing nothing", {}, "javascript", 0, "/usr/bin/node work.js"),
    *command("node, computing", {BASE: 1.10}, "javascript", 1000, "/usr/bin/node work.js"),
    *command("configure and make", {JAILED: 1.45}, "configured", 8, BUILD),
]
