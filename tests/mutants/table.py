"""Reads table.txt. As a program, it checks that the table fits the source and docs/guards.md."""

import re
import sys
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
OPTIONS = re.compile(r"root|vm|hangs|race|MECHANISM=[a-z-]+")


class Edit(NamedTuple):
    file: str
    old: str
    new: str

    def pattern(self) -> re.Pattern[str]:
        """Any run of white space matches any other, so that reformatting breaks no row."""
        return re.compile(r"\s+".join(map(re.escape, self.old.split())))

    def apply(self, text: str) -> str:
        return self.pattern().sub(lambda _: self.new, text)


class Mutant(NamedTuple):
    line: int
    program: str
    case: str
    options: list[str]
    edits: list[Edit]

    def source(self) -> Path:
        folder, _, name = self.program.rpartition("/")
        return Path("tests", folder, f"test_{name}.c")


def read(words: list[str]) -> list[Mutant]:
    """The mutants whose case, option or file holds one of @words; with none, all of them."""
    mutants: list[Mutant] = []
    file = ""
    for number, line in enumerate((HERE / "table.txt").read_text().splitlines(), 1):
        if not line or line.startswith("#"):
            continue
        if " ;; " not in line:
            file = line
            continue
        head, old, new = line.replace("\\n", "\n").split(" ;; ")
        first, *rest = head.split()
        if first == "and":
            mutants[-1].edits.append(Edit(rest[0] if rest else file, old, new))
        else:
            mutants.append(Mutant(number, first, rest[0], rest[1:], [Edit(file, old, new)]))
    return [m for m in mutants if not words or
            any(w in text for w in words for text in (m.case, *m.options, m.edits[0].file))]


def text_of(file: str | Path) -> str:
    return (ROOT / file).read_text() if (ROOT / file).exists() else ""


def flaws_of(mutant: Mutant) -> list[str]:
    flaws = [f"{option} is no option" for option in mutant.options if not OPTIONS.fullmatch(option)]
    if not re.search(rf"\b{mutant.case}\b", text_of(mutant.source())):
        flaws.append(f"{mutant.source()} has no case {mutant.case}")
    for edit in mutant.edits:
        if len(edit.pattern().findall(text_of(edit.file))) != 1:
            flaws.append(f"{edit.file} does not hold {edit.old!r} exactly once")
    return [f"tests/mutants/table.txt:{mutant.line}: {flaw}" for flaw in flaws]


def guards_without(mutants: list[Mutant]) -> list[str]:
    cases = {mutant.case for mutant in mutants}
    rows = [line.split("|") for line in text_of("docs/guards.md").splitlines()]
    refusals = {row[1].strip(): re.findall(r"`(\w+)`", row[2]) for row in rows if len(row) > 3}
    return [f"docs/guards.md: no mutant in tests/mutants/table.txt fails a refusal of '{guard}'"
            for guard, names in refusals.items() if names and cases.isdisjoint(names)]


def main() -> str | None:
    mutants = read([])
    flaws = [flaw for mutant in mutants for flaw in flaws_of(mutant)]
    return "\n".join(flaws + guards_without(mutants)) or None


if __name__ == "__main__":
    sys.exit(main())
