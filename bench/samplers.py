"""The ways to take one sample of a figure."""

import functools
import json
import os
import shlex
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


class NotMeasured(Exception):
    """This host cannot give the figure."""


class Stage:
    """A copy of the build that an ordinary user can reach, and the inputs made so far."""

    def __init__(self, build: Path, directory: Path) -> None:
        self.directory = directory
        self.why_emulate = self.output([str(SOURCE / "scripts/why-emulate")]).strip()
        tools = [*(build / "bench").iterdir(), SOURCE / "tests/fixtures/make-input"]
        tools += [SOURCE / "bench/empty-filter.ini", *(build / "examples/nginx").glob("*")]
        for file in [*build.glob("libjenny*"), *build.glob("jenny*"), *tools]:
            Path(shutil.copy(file, directory)).chmod(0o755)
        directory.chmod(0o755)
        self.folder("state")

    def folder(self, name: str, root: bool = False) -> Path:
        """A new folder that belongs to whoever runs the rows."""
        folder = self.directory / name
        folder.mkdir(0o700)
        if os.geteuid() == 0 and not root:
            os.chown(folder, 65534, 65534)
        return folder

    def output(self, command: Sequence[str], cwd: Path | None = None) -> str:
        cwd = cwd or self.directory
        scripted = command[0].startswith(str(SOURCE / "scripts"))
        environment = {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8", "HOME": str(cwd)}
        return subprocess.run(
            command,
            cwd=cwd,
            env=None if scripted else environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=True,
            timeout=600 if scripted else 60,
        ).stdout

    def identity(self, root: bool = False) -> Sequence[str]:
        """The prefix that runs a command as root or as an ordinary user."""
        privileged = bool(self.why_emulate) or os.geteuid() == 0
        if root and not privileged:
            raise NotMeasured("needs root")
        return AS_NOBODY if privileged and not root else ()

    def require_hardware(self) -> None:
        if self.why_emulate or "JENNY_TEST_VM" in os.environ:
            raise NotMeasured("a time from QEMU would mean nothing")

    @functools.cache
    def why_not(self, launcher: str) -> str:
        """What a launcher says if it cannot even start /bin/true."""
        try:
            self.output([*self.identity(), "env", *self.words(launcher), "/bin/true"])
        except subprocess.CalledProcessError as error:
            lines = str(error.stderr).strip().splitlines()
            return lines[-1] if lines else f"it ends with status {error.returncode}"
        except subprocess.TimeoutExpired:
            return "it hangs"
        return ""

    def require_launcher(self, launcher: str) -> None:
        self.require_hardware()
        if reason := self.why_not(launcher):
            raise NotMeasured(reason)

    def words(self, command: str) -> list[str]:
        """Splits a command, in which @ stands for the stage."""
        return [word.replace("@", f"{self.directory}/") for word in shlex.split(command)]

    def time(self, command: str, root: bool = False, cwd: Path | None = None) -> float:
        self.require_hardware()
        text = self.output([*self.identity(root), *self.words(command)], cwd or self.home(root))
        return float(json.loads(text)["ns"])

    @functools.cache
    def counts(self, command: str) -> dict[str, float]:
        vm = [str(SOURCE / "scripts/vm")] if self.why_emulate else []
        return dict(json.loads(self.output([*vm, *self.identity(), *self.words(command)])))

    @functools.cache
    def input(self, kind: str, size: int, root: bool, /) -> Path:
        """A generated input, which is also what the program sees as / under localstorage."""
        self.require_hardware()
        storage = self.folder(f"{kind}-{size}{'-root' if root else ''}", root)
        folder = self.folder(f"{storage.name}/0", root)
        self.output([*self.identity(root), *self.words(f"@make-input {kind} {size}")], folder)
        return folder

    def home(self, root: bool) -> Path:
        return self.input("none", 1, root)


Sampler = Callable[[Stage], float]


def operation(launcher: str, probe: str, name: str) -> Sampler:
    """Nanoseconds for one operation of a probe, always on the same CPU."""
    cpu = max(os.sched_getaffinity(0))
    return lambda stage: stage.time(f"taskset -c {cpu} env {launcher} @{probe} time {name}")


def with_rules(launcher: str, rules: int) -> Sampler:
    """Nanoseconds for an open and close, under a policy with that many rules on paths."""
    cpu = max(os.sched_getaffinity(0))
    line = f"taskset -c {cpu} {launcher} --policy rules.ini @syscalls time open-relative"
    return lambda stage: stage.time(line, cwd=stage.input("rules", rules, False))


def spread(launcher: str, probe: str, name: str) -> Sampler:
    """The same for an operation that uses several CPUs."""
    return lambda stage: stage.time(f"env {launcher} @{probe} time {name}")


def count(launcher: str, probe: str, name: str, what: str) -> Sampler:
    """The instructions, wrpkru or signals of one operation of a probe."""
    return lambda stage: stage.counts(f"@count env {launcher} @{probe} mark {name}")[what]


def resident(launcher: str, what: str) -> Sampler:
    """Resident kilobytes of a process or a thread."""
    return lambda stage: stage.counts(f"env {launcher} @resident")[what]


def start(launcher: str, command: str, root: bool = False) -> Sampler:
    """Nanoseconds for a whole short command."""
    return lambda stage: stage.time(f"@spawn 31 {launcher} {command}", root)


def whole(launcher: str, command: str, kind: str, size: int, root: bool = False) -> Sampler:
    """Nanoseconds for a command on an input of this size, start-up included."""
    line = f"@spawn 1 {launcher} {command}"
    return lambda stage: stage.time(line, root, stage.input(kind, size, root))


def work(launcher: str, command: str, kind: str, size: int) -> Sampler:
    """Nanoseconds for a command on an input of this size, less those on one of size 1."""

    def run(stage: Stage, size: int) -> float:
        line = f"@spawn 1 {launcher} {command.format(size=size)}"
        return stage.time(line, cwd=stage.input(kind, size, False))

    return lambda stage: run(stage, size) - run(stage, 1)
