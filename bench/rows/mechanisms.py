"""One call under each mechanism and filter set."""

from samplers import operation

from .common import NATIVE, PEERS, Row, if_it_runs

MECHANISMS = ["pku-user-delegate", "dispatch", "seccomp-ptrace", "libc-indirect"]
UNFILTERED = "no filter"
FILTER_SETS = {
    UNFILTERED: "--filter none",
    "base-donky": "--filter base-donky",
    "base-mpk": "--filter base-mpk",
    "localstorage": "--filter localstorage --storage ..",
    "monitor's filter": "--policy @empty-filter.ini",
}


def grid(call: str) -> list[Row]:
    def cell(line: str, column: str, check: str, launcher: str, probe: str = "syscalls") -> Row:
        figure = if_it_runs(check, operation(launcher, probe, call))
        native = operation(NATIVE, "syscalls", call)
        return Row(f"{call}: {line}, {column}", figure, native, weight=0.5, cell=(line, column))

    rows = []
    for name in MECHANISMS:
        run = f"@jenny run --mechanism {name}"
        rows += [cell(name, column, run, f"{run} {how}") for column, how in FILTER_SETS.items()]
        rows.append(cell(name, "parent's filter", run, f"MECHANISM={name}", "domains"))
    return rows + [cell(name, UNFILTERED, how, how) for name, how in PEERS.items()]


GETPID = grid("getpid")
OPEN = grid("open")
