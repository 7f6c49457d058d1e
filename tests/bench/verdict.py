"""Holds a run's figures against the targets."""

from collections.abc import Iterator
from dataclasses import dataclass

from model import Below, Ratio, Row, Sample, Unit
from results import Results, typical

# For each unit, its multiples from the largest down.
SCALES: dict[Unit, list[tuple[float, str]]] = {
    Unit.RATE: [(1e6, " M/s"), (1e3, " k/s"), (1, "/s")],
    Unit.NANOSECONDS: [(1e9, " s"), (1e6, " ms"), (1e3, " µs"), (1, " ns")],
    Unit.BYTES: [(2**30, " GiB"), (2**20, " MiB"), (2**10, " KiB"), (1, " B")],
    Unit.COUNT: [(1, "")],
}


@dataclass(frozen=True)
class Verdict:
    row: Row
    against: str
    found: str
    wanted: str
    met: bool
    theirs: float | None = None  # the figure that mqd's is held against


def quantity(value: float, unit: Unit) -> str:
    """`value` to three digits, in the multiple that suits it."""
    scale, suffix = next((s for s in SCALES[unit] if abs(value) >= s[0]), SCALES[unit][-1])
    scaled = value / scale
    return (f"{scaled:.0f}" if abs(scaled) >= 100 else f"{scaled:.3g}") + suffix


def judge_ratio(row: Row, target: Ratio, results: Results) -> Verdict | None:
    def figure(samples: list[Sample]) -> float:
        middle = typical(samples)
        return middle.cpu_ns if target.cpu and middle.cpu_ns is not None else middle.value

    measured = results.of(target.row or row)
    others = {system: figure(measured[system]) for system in target.systems if system in measured}
    if not others:
        return None
    more_is_better = row.unit is Unit.RATE and not target.cpu
    best = (max if more_is_better else min)(others, key=others.__getitem__)
    if others[best] <= 0:
        return None
    ratio = figure(results.of(row)["mqd"]) / others[best]

    against = best if len(others) == 1 else f"{best}, the best of {len(others)}"
    if target.row:
        against = target.row.title if best == "mqd" else f"{against}: {target.row.title}"
    return Verdict(
        row,
        f"CPU per message of: {against}" if target.cpu else against,
        f"{ratio:.2f} ×",
        f"{'≥' if more_is_better else '≤'} {target.factor:.3g} ×",
        ratio >= target.factor if more_is_better else ratio <= target.factor,
        others[best],
    )


def judge_limit(row: Row, target: Below, results: Results) -> Verdict:
    samples = results.of(row)["mqd"]
    value = max(sample.value for sample in samples) if target.always else typical(samples).value
    return Verdict(
        row,
        "a limit, in every round" if target.always else "a limit",
        quantity(value, row.unit),
        f"< {quantity(target.limit, row.unit)}",
        value < target.limit,
    )


def verdicts(rows: list[Row], results: Results) -> Iterator[Verdict]:
    """One for each target whose figures the run has."""
    for row in rows:
        for target in row.targets if "mqd" in results.of(row) else ():
            if isinstance(target, Below):
                yield judge_limit(row, target, results)
            elif verdict := judge_ratio(row, target, results):
                yield verdict
