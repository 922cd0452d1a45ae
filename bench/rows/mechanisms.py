"""One call under each mechanism and filter set."""

from samplers import operation

from .common import NATIVE, PEERS, Row, if_it_runs

MECHANISMS = ["pku-user-delegate", "dispatch", "seccomp-ptrace", "seccomp-user", "libc-indirect"]
UNFILTERED = "no filter"
PRELOAD = "LD_PRELOAD=@libjenny.so MECHANISM={}"
FILTER_SETS = {
    UNFILTERED: f"{PRELOAD} FILTER=none",
    "base-donky": f"{PRELOAD} FILTER=base-donky",
    "base-mpk": PRELOAD,
    "localstorage": "@jenny run --mechanism {} --filter localstorage --storage ..",
    "monitor's filter": f"{PRELOAD} FILTER=@empty-filter.ini",
}


def grid(call: str) -> list[Row]:
    def cell(line: str, column: str, check: str, launcher: str, probe: str = "syscalls") -> Row:
        figure = if_it_runs(check, operation(launcher, probe, call))
        native = operation(NATIVE, "syscalls", call)
        return Row(f"{call}: {line}, {column}", figure, native, weight=0.5, cell=(line, column))

    rows = []
    for name in MECHANISMS:
        check = PRELOAD.format(name)
        rows += [cell(name, column, check, how.format(name)) for column, how in FILTER_SETS.items()]
        if name != "seccomp-user":
            rows.append(cell(name, "parent's filter", check, f"MECHANISM={name}", "domains"))
    return rows + [cell(name, UNFILTERED, how, how) for name, how in PEERS.items()]


GETPID = grid("getpid")
OPEN = grid("open")
