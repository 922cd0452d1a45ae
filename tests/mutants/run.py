"""Usage: run.py BUILD [PART-OF-A-CASE-OR-FILE-NAME...]

Builds Jenny once for each row of table.txt, with that guard taken out, and runs the row's case.
On the host a case runs only as an ordinary user. One that needs more, or that could do harm
without its guard, is set aside, and all of those run in one QEMU guest at the end.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import table
from table import ROOT, Mutant

MAKE = ("make", "-s", "WARNINGS=-w", "CFLAGS=-O2", "LDFLAGS=-s")
MODULE = "kmod/6.12/pku-user-delegate.ko"
NOBODY = 65534
RACE_TRIES = 50
# Each case copies the fixtures, which in QEMU would take most of the time.
GUEST_FIXTURES = ("libcode.so", "report-static")
IN_GUEST = "JENNY_TEST_VM" in os.environ


def program_of(mutant: Mutant) -> Path:
    return mutant.source().with_suffix("")


def needs_module(mutant: Mutant) -> bool:
    return mutant.program == "module"


def run_case(build: Path, mutant: Mutant) -> str:
    if needs_module(mutant):
        subprocess.run(["busybox", "rmmod", Path(MODULE).stem], capture_output=True, check=False)
        subprocess.run(["busybox", "insmod", build / MODULE], check=True)
    user = None if IN_GUEST or os.geteuid() else NOBODY
    settings = [option for option in mutant.options if "=" in option]
    command = ["env", *settings, str(build / program_of(mutant)), "--confined",
               "--as-root" if "root" in mutant.options else "--one-user", mutant.case]
    # A file, since a process that has escaped may hold a pipe open.
    with tempfile.TemporaryFile() as log:
        subprocess.run(command, stdout=log, stderr=log, check=False, cwd="/", user=user,
                       group=user, extra_groups=[] if user else None)
        log.seek(0)
        output = log.read().decode(errors="replace")
    if "ran out of time" in output:
        return "hangs"
    if f"[  FAILED  ] {mutant.case}" in output:
        return "fails"
    return "passes" if f"[       OK ] {mutant.case}" in output else "does not run"


class Judge:
    def __init__(self, sound: Path) -> None:
        self.sound = sound
        self.outcomes: dict[str, str] = {}

    def when_sound(self, mutant: Mutant) -> str:
        key = " ".join([mutant.program, mutant.case, *mutant.options])
        if key not in self.outcomes:
            self.outcomes[key] = run_case(self.sound, mutant)
        return self.outcomes[key]

    def catches(self, build: Path, mutant: Mutant) -> bool:
        outcome = self.when_sound(mutant)
        if outcome != "passes":
            print(f"BROKEN    {mutant.case} {outcome} with every guard in place", flush=True)
            return False
        for _ in range(RACE_TRIES if "race" in mutant.options else 1):
            if (outcome := run_case(build, mutant)) != "passes":
                break
        caught = outcome == "fails" or (outcome == "hangs" and "hangs" in mutant.options)
        print(f"{'caught  ' if caught else 'SURVIVED'}  line {mutant.line}: {mutant.case} {outcome}"
              f" without {mutant.edits[0].old!r:.50}", flush=True)
        return caught


def make(tree: Path, mutant: Mutant) -> bool:
    """A unit test holds the code that it tests."""
    goals = ["all", *([f"build/{program_of(mutant)}"] if "/" in mutant.program else []),
             *([f"build/{MODULE}"] if needs_module(mutant) else [])]
    return not subprocess.call([*MAKE, *goals], cwd=tree)


def build_mutant(tree: Path, mutant: Mutant) -> bool:
    sound = {edit.file: (tree / edit.file).read_text() for edit in mutant.edits}
    for edit in mutant.edits:
        (tree / edit.file).write_text(edit.apply((tree / edit.file).read_text()))
    built = make(tree, mutant)
    for file, text in sound.items():
        (tree / file).write_text(text)
    return built


def set_aside(build: Path, to: Path, mutant: Mutant) -> None:
    files = [*build.glob("*jenny*"), build / "monitor.elf", build / program_of(mutant),
             *(build / "tests/fixtures" / name for name in GUEST_FIXTURES),
             *([build / MODULE] if needs_module(mutant) else [])]
    for file in files:
        copy = to / file.relative_to(build)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)
        shutil.copy(file, copy, follow_symlinks=False)


def copy_tree(build: Path, scratch: Path) -> None:
    """Leaves the sound build in "sound", and the source with another build in "tree"."""
    scratch.chmod(0o755)
    (scratch / "tree").mkdir()
    sources = [path for path in ROOT.iterdir() if path != build and path.name != ".git"]
    subprocess.run(["cp", "-a", *sources, scratch / "tree"], check=True)
    for to in ("sound", "tree/build"):
        subprocess.run(["cp", "-a", build, scratch / to], check=True)


def on_host(build: Path, scratch: Path, words: list[str]) -> bool:
    mutants = table.read(words)
    if flaws := [flaw for mutant in mutants for flaw in table.flaws_of(mutant)]:
        sys.exit("\n".join(flaws))
    copy_tree(build, scratch)
    emulate = subprocess.check_output([ROOT / "scripts/why-emulate"]).strip()
    judge, results = Judge(scratch / "sound"), []
    for mutant in mutants:
        if not build_mutant(scratch / "tree", mutant):
            print(f"BROKEN    line {mutant.line} does not compile", flush=True)
            results.append(False)
        elif (emulate or {"root", "vm"} & set(mutant.options) or needs_module(mutant)
              or judge.when_sound(mutant) == "does not run"):
            set_aside(scratch / "sound", scratch / "guest/sound", mutant)
            set_aside(scratch / "tree/build", scratch / f"guest/{mutant.line}", mutant)
        else:
            results.append(judge.catches(scratch / "tree/build", mutant))
    print(f"{sum(results)} of {len(results)} mutants were caught on the host", flush=True)
    if len(results) == len(mutants):
        return bool(results) and all(results)
    guest = [str(ROOT / "scripts/vm"), "--five-levels", "--timeout", "7200", sys.executable, "-B",
             __file__]
    return not subprocess.call([*guest, str(scratch / "guest")]) and all(results)


def in_guest(folder: Path) -> bool:
    judge = Judge(folder / "sound")
    results = [judge.catches(folder / str(mutant.line), mutant) for mutant in table.read([])
               if (folder / str(mutant.line)).exists()]
    print(f"{sum(results)} of {len(results)} mutants were caught in QEMU")
    return bool(results) and all(results)


def main(folder: str, *words: str) -> bool:
    if IN_GUEST:
        return in_guest(Path(folder))
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as scratch:
        return on_host(Path(folder).resolve(), Path(scratch), list(words))


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
