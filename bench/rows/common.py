"""What a row is, and the launchers that rows share."""

import operator
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from samplers import NotMeasured, Sampler, Stage

# Launchers: what stands before a command. @ is a copy of the build directory.
NATIVE = ""
DISPATCH = "LD_PRELOAD=@libjenny.so MECHANISM=dispatch"
MODULE = "LD_PRELOAD=@libjenny.so MECHANISM=pku-user-delegate"
RUN = "@jenny run --filter base-mpk --mechanism dispatch"
JAIL = "@jenny run --mechanism dispatch --rw . --deny .env"
STORAGE = "@jenny run --mechanism dispatch --filter localstorage --storage .."
BUBBLEWRAP = (
    "/usr/bin/bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp --bind @ @"
)
PEERS = {
    "bubblewrap": BUBBLEWRAP,
    "proot": "/usr/bin/proot",
    "gVisor": "/usr/bin/runsc --rootless --network=none --root=@state do",
}


@dataclass(frozen=True)
class Score:
    """What a target bounds, given a figure and its baseline."""

    name: str
    compute: Callable[[float, float], float]


RATIO = Score("ratio", operator.truediv)
EXCESS = Score("excess", operator.sub)
FIGURE = Score("figure", lambda figure, _: figure)


@dataclass(frozen=True)
class Row:
    name: str
    figure: Sampler
    baseline: Sampler
    target: float | None = None
    against: str = "native"
    unit: str = "ns"
    score: Score = RATIO
    weight: float = 2  # its share of the run's time
    cell: tuple[str, str] | None = None  # its line and column, in a topic that is a grid


def if_it_runs(launcher: str, sampler: Sampler) -> Sampler:
    """For a peer or a mechanism, which a host may lack or forbid. A peer may also fail the work."""

    def sample(stage: Stage) -> float:
        stage.require_launcher(launcher)
        try:
            return sampler(stage)
        except subprocess.CalledProcessError as error:
            peer = next((name for name, how in PEERS.items() if how == launcher), None)
            if not peer:
                raise
            reason = error.stderr.partition("\n")[0]
            raise NotMeasured(f"under {peer}: {reason}") from error

    return sample
