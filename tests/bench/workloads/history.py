"""Jobs at a steady pace with history on and off, and queries among many entries."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from model import Below, Ratio, Row, Sample, Samples, Trial, Unit, Workload
from rig import Rig, Server
from servers import BenchError

PACE = 50_000
ENTRIES_PER_JOB = 3
KEY_FACTOR = 2654435761  # as in the generator
QUERIES = 21

RATE_OFF = Row("jobs at 50,000 a second, history off", Unit.RATE)
RATE = Row("jobs at 50,000 a second, history on", Unit.RATE, [Ratio(0.98, ["mqd"], RATE_OFF)])
MISSED = Row("entries of history missed meanwhile", Unit.COUNT, [Below(1, always=True)])
LATENCY_OFF = Row("neighbour's p99, history off", Unit.NANOSECONDS)
LATENCY = Row("neighbour's p99, history on", Unit.NANOSECONDS, [Ratio(1.25, ["mqd"], LATENCY_OFF)])


class Ask(Protocol):
    def __call__(self, **fields: object) -> dict[str, Any]: ...


@contextmanager
def asking(server: Server) -> Iterator[Ask]:
    with server.connect() as link, link.makefile("rb") as replies:

        def ask(**fields: object) -> dict[str, Any]:
            link.sendall(json.dumps({"op": "history", "to": "q", **fields}).encode() + b"\n")
            reply: dict[str, Any] = json.loads(replies.readline())
            if not reply["ok"]:
                raise BenchError(reply["detail"])
            return reply

        yield ask


def cpu_ns(server: Server) -> int:
    threads = Path(f"/proc/{server.pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads)


def settings(max_history: str) -> list[str]:
    return [f"max_history = {max_history}", "[looper q]", "history = 1d"]


def count_missed(server: Server) -> int:
    with asking(server) as ask:
        gaps = ask(key="no job's", limit=10_000)["entries"]
    return sum(gap["missed"] for gap in gaps)


def paced(rig: Rig, system: str, seconds: int, max_history: str | None) -> Samples:
    count = rig.scaled(seconds * PACE)
    with rig.server(system, True, settings=settings(max_history) if max_history else []) as server:
        figures = server.load("work", pace=PACE, keyed=True, probed=True, count=count)
        latency = figures.sample(figures["p99_ns"])
        if not max_history:
            return {RATE_OFF: figures.rate(), LATENCY_OFF: latency}
        return {RATE: figures.rate(), LATENCY: latency, MISSED: Sample(count_missed(server))}


def queries(name: str, many: str, entries: int, default: bool) -> Workload:
    rows = {
        by: Row(f"history {by}, among {many}", Unit.NANOSECONDS, [Below(1e7)])
        for by in ("by msg", "by key", "for the newest")
    }

    def run(rig: Rig, system: str) -> Samples:
        jobs = rig.scaled(entries) // ENTRIES_PER_JOB + 1
        samples: dict[str, list[Sample]] = {by: [] for by in rows}
        with rig.server(system, True, settings=settings("8G")) as server, asking(server) as ask:
            # In pieces that the backlog holds, so that no entry is missed on a slow disk. The keys
            # of a piece are those of the one before.
            piece = min(jobs, 30_000)
            for _ in range(-(-jobs // piece)):
                server.load("work", keyed=True, count=piece)
                newest = ask(limit=1)["entries"][0]["msg"]
            for i in range(1, QUERIES + 1):
                key = str(piece * i // (QUERIES + 1) * KEY_FACTOR % 2**32)
                for by, fields in zip(rows, ({"msg": newest * i // QUERIES}, {"key": key}, {})):
                    used_ns, began_ns = cpu_ns(server), time.monotonic_ns()
                    found = ask(**fields)["entries"]
                    took_ns = time.monotonic_ns() - began_ns
                    samples[by].append(Sample(took_ns, cpu_ns(server) - used_ns))
                    if len(found) < ENTRIES_PER_JOB or any("missed" in entry for entry in found):
                        raise BenchError(f"history {by} lacks entries")
        return {rows[by]: sorted(samples[by], key=lambda s: s.value)[QUERIES // 2] for by in rows}

    return Workload(name, list(rows.values()), [Trial("mqd", run)], 1, default)


WORKLOADS = [
    # The bound is soon reached, so that entries are deleted as fast as they are written.
    Workload(
        "history",
        [RATE_OFF, RATE, MISSED, LATENCY_OFF, LATENCY],
        [
            Trial("mqd", lambda rig, system: paced(rig, system, 1, None)),
            Trial("mqd", lambda rig, system: paced(rig, system, 4, "64M")),
        ],
        rounds=3,
    ),
    queries("history-query", "a million", 1_000_000, default=True),
    queries("history-query-x10", "ten million", 10_000_000, default=False),
]
