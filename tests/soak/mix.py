"""What the clients of the mixed trial share."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from client import Line, connect, insist, until_restart
from cycle import Cycle
from daemon import PATIENCE_S, Fault
from ledger import Ledger, now

GROUPS = ["ordered", "rated"]
MAX_IN_FLIGHT = 4
RATE, PER_MS = 20, 50
BACKOFF_MS = 10
RING = 50
HOUR_MS = 3_600_000


def configuration(commit_delay_ms: int, jitter: float) -> str:
    retries = f"max_attempts = 0\nbackoff = {BACKOFF_MS}ms\nmax_backoff = 50ms\njitter = {jitter}"
    return f"""
[daemon]
stop_grace = {PATIENCE_S // 2}s
commit_delay = {commit_delay_ms}ms

[looper *]
durable = yes
history = 1h
post = nobody

[looper ring]
max_messages = {RING}
when_full = drop_oldest

[group mix/job/** ordered]
max_per_topic = 1
max_in_flight = {MAX_IN_FLIGHT}
{retries}

[group mix/job/** rated]
rate = {RATE}/{PER_MS}ms
{retries}

[group mix/ranked/* ranked]
max_attempts = 0
backoff = 0
"""


def wall_ms() -> int:
    return time.time_ns() // 1_000_000


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Fault(otherwise)


async def patiently(what: str) -> AsyncIterator[None]:
    """For a loop that is left when `what` has come about."""
    deadline = now() + PATIENCE_S
    while now() < deadline:
        yield
        await asyncio.sleep(0.02)
    raise Fault(f"waited in vain for {what}")


@dataclass
class Books:
    """What one group's workers have seen. A job counts as running for less than its lease."""

    ledger: Ledger = field(default_factory=Ledger)
    # By the number of stops, as a stop ends a lease before its worker knows.
    running: defaultdict[int, list[Line]] = field(default_factory=lambda: defaultdict(list))
    # By job, those that must be done before it starts.
    follows: dict[int, list[int]] = field(default_factory=dict)
    # By exclusive key and number of crashes, the latest `when` and `msg` that started.
    latest: dict[tuple[str, int], tuple[int, int]] = field(default_factory=dict)
    # By exclusive key, the body that was last done.
    done: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Mix(Cycle):
    books: dict[str, Books] = field(default_factory=lambda: {name: Books() for name in GROUPS})
    starts: Counter[int] = field(default_factory=Counter)  # by the number of stops
    crashed_ms: list[int] = field(default_factory=list)

    async def ask(self, op: str, **fields: object) -> Line:
        return await insist(self.daemon, op, **fields)

    async def post_all(self, posts: list[Line]) -> list[Line]:
        """Sends them all again after each restart that cuts it off. Returns the replies."""
        while True:
            async with until_restart(self.daemon), connect(self.daemon) as client:
                for post in posts:
                    client.send("post", **post)
                return [await client.read() for _ in posts]
