"""What a workload is: the trials that it runs, the rows that they fill, and each row's targets."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rig import Rig

REDIS = ("redis", "valkey")
PEERS = ("nats", *REDIS, "mosquitto", "beanstalkd")


class Unit(Enum):
    RATE = auto()  # messages a second: the one unit in which more is better
    NANOSECONDS = auto()
    BYTES = auto()
    COUNT = auto()


@dataclass(frozen=True)
class Sample:
    """One trial's figure for one row."""

    value: float
    cpu_ns: float | None = None  # the server's, for each message
    server_busy: float | None = None  # shares of a core, from 0 to 1
    load_busy: float | None = None


@dataclass(frozen=True)
class Ratio:
    """A target for mqd's median over the best median among `systems`.

    The ratio must be at least `factor` for a rate, and at most `factor` for anything else. With
    `row`, the other figure is from that row. With `cpu`, server CPU per message is compared.
    """

    factor: float
    systems: Sequence[str]
    row: Row | None = None
    cpu: bool = False


@dataclass(frozen=True)
class Below:
    """A target that holds if mqd's median, or with `always` its every sample, is under `limit`."""

    limit: float
    always: bool = False


@dataclass(frozen=True, eq=False)
class Row:
    title: str  # unique: it names the row in the results file
    unit: Unit
    targets: Sequence[Ratio | Below] = ()
    page: bool = False  # the performance page shows it, with its first target


Samples = dict[Row, Sample]


@dataclass(frozen=True)
class Trial:
    """`measure` starts a server of `system` on the rig, loads it, and returns what it found."""

    system: str
    measure: Callable[[Rig, str], Samples]
    rounds: int | None = None  # for one that is too slow to take part in all of its workload's


@dataclass(frozen=True)
class Workload:
    name: str
    rows: Sequence[Row]
    trials: Sequence[Trial]
    rounds: int = 9
    default: bool = True  # False: too slow for a run that does not ask for it


def on(systems: Sequence[str], measure: Callable[[Rig, str], Samples]) -> list[Trial]:
    return [Trial(system, measure) for system in systems]


def no_slower_than(row: Row) -> Ratio:
    """The target for a feature that should cost nothing, with 5% allowed for noise."""
    return Ratio(0.95, ["mqd"], row)


def logarithmic(row: Row, size: int, cpu: bool = True) -> Ratio:
    """The target for ten times the `size` of `row`: the cost may grow as the logarithm does."""
    return Ratio(math.log(10 * size) / math.log(size), ["mqd"], row, cpu)
