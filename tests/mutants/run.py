"""Usage: run.py BUILD [PART-OF-A-CASE-OR-FILE-NAME...]

Builds the monitor once for each row of table.txt, with that guard taken out, and runs the row's
case against it. Without its guard a case may do real harm, so all of them run in one QEMU guest.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SOURCES = ("Makefile", "bench", "cli", "examples", "filters", "include", "kmod", "lib", "scripts")
MAKE = ("make", "-s", "WARNINGS=-w", "CFLAGS=-O2", "LDFLAGS=-s", "build/libjenny.so")
# Copying every fixture for each case would take most of the time.
FIXTURES = ("libcode.so", "report-static")


class Mutant(NamedTuple):
    file: str
    program: str
    case: str
    users: list[str]
    old: str
    new: str


def read_table(words: list[str]) -> list[Mutant]:
    mutants, file = [], ""
    for line in (HERE / "table.txt").read_text().splitlines():
        if " ;; " in line:
            names, old, new = line.replace("\\n", "\n").split(" ;; ")
            program, case, *root = names.split()
            users = [] if root else ["--one-user"]
            mutants.append(Mutant(file, f"test_{program}", case, users, old, new))
        elif line and not line.startswith("#"):
            file = line
    return [m for m in mutants if not words or any(w in m.case or w in m.file for w in words)]


def copy_monitor(source: Path, target: Path) -> None:
    """The tests of the gates look their addresses up in monitor.elf."""
    target.mkdir(exist_ok=True)
    for name in ("libjenny.so", "monitor.elf"):
        shutil.copy(source / name, target)


def build_all(build: Path, scratch: Path, mutants: list[Mutant]) -> None:
    """Leaves the sound library and each mutant in @scratch, and a layout to run them in."""
    for mutant in mutants:
        if (ROOT / mutant.file).read_text().count(mutant.old) != 1:
            sys.exit(f"{mutant.file} does not hold {mutant.old!r} exactly once; update table.txt")
    tree, layout = scratch / "tree", scratch / "layout"
    (tree / "build").mkdir(parents=True)
    (layout / "tests/fixtures").mkdir(parents=True)
    subprocess.run(["cp", "-a", *SOURCES, "tests", tree], cwd=ROOT, check=True)
    for name in ("monitor", "api", "generated"):
        shutil.copytree(build / name, tree / "build" / name)
    for name in {m.program for m in mutants} | {f"fixtures/{name}" for name in FIXTURES}:
        shutil.copy(build / "tests" / name, layout / "tests" / name)
    for file in (build / "jenny", *build.glob("libjenny.so.*")):
        shutil.copy(file, layout, follow_symlinks=False)
    copy_monitor(build, scratch / "sound")
    for number, mutant in enumerate(mutants):
        sound = (tree / mutant.file).read_text()
        (tree / mutant.file).write_text(sound.replace(mutant.old, mutant.new))
        subprocess.run(MAKE, cwd=tree, check=True)
        copy_monitor(tree / "build", scratch / str(number))
        (tree / mutant.file).write_text(sound)


def run_case(scratch: Path, library: str, mutant: Mutant, seconds: float) -> str:
    copy_monitor(scratch / library, scratch / "layout")
    program = str(scratch / "layout/tests" / mutant.program)
    command = [program, "--confined", *mutant.users, mutant.case]
    with tempfile.TemporaryFile() as log:
        try:
            subprocess.run(command, stdout=log, stderr=log, timeout=seconds, check=False)
        except subprocess.TimeoutExpired:
            return "runs out of time"
        log.seek(0)
        output = log.read()
    if b"[  FAILED  ]" in output:
        return "fails"
    return "passes" if b"[       OK ]" in output else "does not run"


def judge_all(scratch: Path, mutants: list[Mutant]) -> int:
    sound: dict[str, tuple[str, float]] = {}
    caught = 0
    for number, mutant in enumerate(mutants):
        key = " ".join([mutant.case, *mutant.users])
        if key not in sound:
            start = time.monotonic()
            sound[key] = run_case(scratch, "sound", mutant, 900), time.monotonic() - start
        outcome, seconds = sound[key]
        if outcome != "passes":
            print(f"BROKEN    {mutant.case} {outcome} with every guard in place", flush=True)
            continue
        outcome = run_case(scratch, str(number), mutant, 60 + 20 * seconds)
        noticed = outcome == "fails"
        caught += noticed
        print(f"{'caught  ' if noticed else 'SURVIVED'}  {mutant.case} {outcome} "
              f"without {mutant.old!r:.60} in {mutant.file}", flush=True)
    print(f"{caught} of {len(mutants)} mutants were caught")
    return caught != len(mutants) or not mutants


def main(first: str, *words: str) -> int:
    if first == "--guest":
        return judge_all(Path(words[0]), read_table(list(words[1:])))
    with tempfile.TemporaryDirectory() as scratch:
        build_all(Path(first).resolve(), Path(scratch), read_table(list(words)))
        return subprocess.call([ROOT / "scripts/vm", "--timeout", "7200", sys.executable, __file__,
                                "--guest", scratch, *words])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
