"""The latency of a client of another looper, while the server is kept busy."""

from model import PEERS, REDIS, Below, Ratio, Row, Samples, Trial, Unit, Workload, on
from rig import Rig

MILLION = 1_000_000
FLOOD_BACKLOG = 100_000
# The time first allowed for posting each message that is to fall due with the rest.
POSTING_MS = 0.002


def row(title: str) -> Row:
    return Row(f"neighbour's p99, {title}", Unit.NANOSECONDS, [Below(5e6)])


FLOOD = Row("neighbour's p99, a flood", Unit.NANOSECONDS, [Ratio(1, PEERS), Below(5e6)], page=True)


def flood(rig: Rig, system: str) -> Samples:
    with rig.server(system) as server:
        figures = server.load("stream", probed=True, backlog=FLOOD_BACKLOG, ms=rig.scaled(1000))
    return {FLOOD: figures.sample(figures["p99_ns"])}


def crowds(name: str, many: str, count: int, rounds: int, default: bool) -> Workload:
    due_row, clear_row = row(f"{many} fall due"), row(f"{many} are removed")

    def due(rig: Rig, system: str) -> Samples:
        size = rig.scaled(count)
        lead_ms = 500 + round(size * POSTING_MS)
        while True:
            with rig.server(system) as server:
                figures = server.load("due", probed=True, count=size, ms=lead_ms)
            if not figures["overran"]:
                return {due_row: figures.sample(figures["p99_ns"])}
            lead_ms *= 2

    def clear(rig: Rig, system: str) -> Samples:
        size = rig.scaled(count)
        with rig.server(system) as server:
            server.load("schedule", count=size)
            figures = server.load("clear", probed=True, count=size)
        return {clear_row: figures.sample(figures["p99_ns"])}

    trials = [Trial("mqd", due), Trial("mqd", clear)]
    return Workload(name, [due_row, clear_row], trials, rounds, default)


WORKLOADS = [
    Workload("flood", [FLOOD], on(["mqd", "nats", *REDIS, "mosquitto"], flood), rounds=3),
    crowds("crowd", "a million", MILLION, rounds=3, default=True),
    crowds("crowd-x10", "ten million", 10 * MILLION, rounds=1, default=False),
]
