"""Clean stops that cannot wait for a subscriber, as it reads slowly or not at all."""

import asyncio
from contextlib import suppress
from pathlib import Path
from random import Random

from client import connect, insist, until_restart
from cycle import Cycle
from daemon import PATIENCE_S, Daemon, Fault
from jobs import post_jobs, work
from ledger import Ledger, now
from streams import Reader, Stream
from trial import TrialDaemon

CONFIG = """
[daemon]
stop_grace = 200ms

[group jobs/** workers]
max_attempts = 1000
backoff = 10ms
max_backoff = 50ms
"""


async def subscribe_and_stall(daemon: Daemon) -> None:
    """Runs until it is cancelled."""
    while True:
        async with until_restart(daemon), connect(daemon) as client:
            stops = daemon.stops
            await client.call("subscribe", to="jobs/**")
            while daemon.stops == stops or not daemon.up.is_set():
                await asyncio.sleep(0.02)


async def await_no_copies(daemon: Daemon) -> None:
    deadline = now() + PATIENCE_S
    while True:
        status = await insist(daemon, "status", looper="jobs")
        if not any(status[count] for count in ["pending", "queued", "leased"]):
            return
        if now() > deadline:
            raise Fault(f"beside a stalled subscriber the jobs were not done: {status}")
        await asyncio.sleep(0.1)


async def stalled_beside_a_group(build: Path, folder: Path, random: Random, end: float) -> str:
    """The ledger fails a job that comes again after its ack, and one that never comes."""
    daemon, ledger = TrialDaemon(build, folder, CONFIG), Ledger()
    cycle = Cycle(daemon, ledger, random, end)
    async with daemon.running(), asyncio.TaskGroup() as background:
        others = [background.create_task(job) for job in (subscribe_and_stall(daemon), work(cycle))]
        while cycle.running or not daemon.stops:
            # No post waits for the disk at the stop, as so short a grace could fail it.
            await post_jobs(Cycle(daemon, ledger, random, now() + random.uniform(0.2, 2)))
            await daemon.stop()
            await daemon.start()
        await await_no_copies(daemon)
        for task in others:
            task.cancel()
    ledger.close_books(crashes=0)
    return f"{ledger.numbers:,} jobs, {daemon.stops} clean stops"


async def read_over_a_stop(daemon: Daemon, reader: Reader, random: Random) -> None:
    """Reads a little before the stop, perhaps some during it, and then all that was sent."""
    async with connect(daemon) as client:
        await client.call("subscribe", to=reader.stream.to)
        for _ in range(random.randrange(2000)):
            await reader.read_one(client)
        stopping = asyncio.create_task(daemon.stop())
        with suppress(ConnectionResetError):
            for _ in range(random.choice([0, 1000])):
                await reader.read_one(client)
        await stopping
        with suppress(ConnectionResetError):
            await reader.read(client)
    await daemon.start()


async def lone_slow_subscriber(build: Path, folder: Path, random: Random, end: float) -> str:
    """The reader fails any message but the next, so none may be missing or come twice."""
    daemon, read = TrialDaemon(build, folder, CONFIG), 0
    async with daemon.running():
        while now() < end or not read:
            reader = Reader(Stream(f"slow/{read}", 30_000, random.choice([10, 50, 300])))
            async with connect(daemon) as client:
                await reader.stream.post(client)
            while reader.position < reader.stream.count // 2:
                await read_over_a_stop(daemon, reader, random)
            await reader.read_alone(daemon)
            read += reader.position
    return f"{read:,} messages, {daemon.stops} clean stops"
