"""What a server costs while nothing happens."""

from model import PEERS, Below, Row, Sample, Samples, Unit, Workload, logarithmic, on
from rig import Rig

MEMORY = Row("memory when idle", Unit.BYTES, [Below(4 * 2**20)], page=True)
WAKEUPS = Row("wake-ups in an idle second", Unit.COUNT, [Below(1, always=True)])
FEW = Row("memory per connection, of 1,000", Unit.BYTES)
CONNECTION = Row(
    "memory per connection, of 10,000", Unit.BYTES, [Below(1024), logarithmic(FEW, 1000, cpu=False)]
)
CROWD_WAKEUPS = Row("wake-ups in their idle second", Unit.COUNT, [Below(1, always=True)])


def alone(rig: Rig, system: str) -> Samples:
    with rig.server(system) as server:
        figures = server.load("idle", clients=0, ms=rig.scaled(1000))
    return {WAKEUPS: Sample(figures["wakeups"])}


def few(rig: Rig, system: str) -> Samples:
    clients = rig.scaled(1000)
    with rig.server(system) as server:
        return {FEW: server.load("idle", clients=clients, ms=1).growth(clients)}


def crowded(rig: Rig, system: str) -> Samples:
    clients = rig.scaled(10_000)
    with rig.server(system, lean=True) as server:
        figures = server.load("idle", clients=clients, ms=rig.scaled(1000))
    return {
        MEMORY: Sample(figures["rss_before"]),
        CONNECTION: figures.growth(clients),
        CROWD_WAKEUPS: Sample(figures["wakeups"]),
    }


WORKLOADS = [
    Workload(
        "idle",
        [MEMORY, WAKEUPS, FEW, CONNECTION, CROWD_WAKEUPS],
        on(["mqd"], alone) + on(["mqd"], few) + on(["mqd", *PEERS], crowded),
        rounds=2,
    )
]
