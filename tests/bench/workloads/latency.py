"""How long one message takes, and how late a timer is."""

from model import PEERS, Below, Ratio, Row, Sample, Samples, Trial, Unit, Workload, logarithmic, on
from rig import Rig

SAME_CORE = True
PENDING = 100_000

LATENCY = Row(
    "latency, one core", Unit.NANOSECONDS, [Ratio(1.1, ["relay"]), Ratio(1, PEERS)], page=True
)
LATENESS_P99 = Row("timer lateness, p99", Unit.NANOSECONDS, [Ratio(1.25, ["timerfd"])], page=True)
LATENESS = Row("timer lateness", Unit.NANOSECONDS, [Ratio(1.25, ["timerfd"])], page=True)
EARLY = Row("timers that were early", Unit.COUNT, [Below(1, always=True)])


def latency(rig: Rig, system: str) -> Samples:
    with rig.server(system) as server:
        figures = server.load("latency", SAME_CORE, ms=rig.scaled(400))
    return {LATENCY: figures.sample(figures["median_ns"])}


def timer(rig: Rig, system: str) -> Samples:
    with rig.server(system) as server:
        figures = server.load("timer", count=rig.scaled(600))
    return {
        LATENESS: Sample(figures["median_ns"]),
        LATENESS_P99: Sample(figures["p99_ns"]),
        EARLY: Sample(figures["early"]),
    }


def among(count: int, latency_row: Row, lateness_row: Row) -> Trial:
    """Both, in a looper that holds `count` delayed messages."""

    def run(rig: Rig, system: str) -> Samples:
        with rig.server(system) as server:
            server.load("schedule", count=rig.scaled(count))
            direct = server.load("latency", SAME_CORE, ms=rig.scaled(400))
            timed = server.load("timer", count=rig.scaled(300))
        return {
            latency_row: direct.sample(direct["median_ns"]),
            lateness_row: Sample(timed["median_ns"]),
        }

    return Trial("mqd", run)


def growth() -> Workload:
    names = ("latency", "timer lateness")
    small = [Row(f"{name}, 100,000 pending", Unit.NANOSECONDS) for name in names]
    large = [
        Row(f"{name}, a million pending", Unit.NANOSECONDS, [logarithmic(row, PENDING, cpu=False)])
        for name, row in zip(names, small)
    ]
    trials = [among(PENDING, *small), among(10 * PENDING, *large)]
    return Workload("latency-x10", [*small, *large], trials, rounds=5)


WORKLOADS = [
    Workload("latency", [LATENCY], on(["mqd", *PEERS, "relay"], latency)),
    Workload("timer", [LATENESS, LATENESS_P99, EARLY], on(["mqd", "timerfd"], timer), rounds=5),
    growth(),
]
