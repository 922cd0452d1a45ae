"""A row's result, as the JSON holds it and as people read it."""

from dataclasses import dataclass, field

NOT_MEASURED = "not measured: "


@dataclass
class Result:
    name: str
    topic: str
    cell: tuple[str, str] | None
    unit: str
    against: str
    score_kind: str
    target: float | None
    verdict: str = ""
    figure: float | None = None
    baseline: float | None = None
    score: float | None = None
    spread: float | None = None
    seconds: float = 0
    samples: list[tuple[float, float]] = field(default_factory=list)

    def quantity(self, value: float | None) -> str:
        if value is None:
            return "-"
        if self.unit == "ns" and value >= 1e4:
            return f"{value / 1e6:.1f} ms" if value >= 1e7 else f"{value / 1e3:.1f} µs"
        return f"{value:.0f} {self.unit}" if self.unit else f"{value:g}"

    def scored(self, value: float | None) -> str:
        """A score, a spread or a target."""
        if value is None or self.score_kind != "ratio":
            return self.quantity(value)
        return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}x"

    def columns(self) -> list[str]:
        return [
            self.name,
            self.quantity(self.figure),
            self.quantity(self.baseline),
            self.against,
            self.scored(self.score),
            "-" if self.spread is None else f"±{self.scored(self.spread)}",
            self.scored(self.target),
            self.verdict,
        ]


HEADINGS = ["Row", "Measured", "Baseline", "Against", "Result", "Spread", "Target", "Verdict"]
