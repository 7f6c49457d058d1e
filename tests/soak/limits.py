"""A daemon that is kept full, while its memory is held against its limits."""

import asyncio
import re
from pathlib import Path
from random import Random

from client import Client, connect, encode
from daemon import PATIENCE_S, Daemon, Fault
from ledger import now
from trial import TrialDaemon

MIB = 2**20
MAX_MEMORY = 16 * MIB
# The rest is for the connections' buffers, which are never refused.
CONFIG = f"[daemon]\nmax_memory = {MAX_MEMORY}\nmax_memory_per_user = {MAX_MEMORY - 2 * MIB}\n"
SIZES = [20, 100, 200, 400, 600, 900, 1500, 5000, 40_000]


def peak_resident(daemon: Daemon) -> int:
    """The kernel keeps the most that it ever was, so no moment is missed."""
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024


class Gauge:
    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self.idle = peak_resident(daemon)
        self.memory = self.resident = 0

    async def watch(self) -> None:
        """Runs until it is cancelled."""
        async with connect(self.daemon) as client:
            while True:
                self.memory = max(self.memory, (await client.call("stats"))["memory"])
                self.resident = peak_resident(self.daemon)
                if self.memory > MAX_MEMORY or self.resident > 2 * MAX_MEMORY + self.idle:
                    raise Fault(f"past the limits of a max_memory of {MAX_MEMORY // MIB}M: {self}")
                await asyncio.sleep(0.005)

    def __str__(self) -> str:
        return f"memory reached {self.memory / MIB:.1f} MiB, and resident {self.resident / MIB:.1f}"


async def fill(client: Client, random: Random, posts: list[bytes]) -> int:
    """Sends random ones of the quiet `posts` until one is refused. Returns how many were taken."""
    batch, taken = 1 + 50_000 // len(posts[0]), 0
    while True:
        client.writer.write(b"".join(random.choices(posts, k=batch)) + encode("ping"))
        refused = 0
        while not (reply := await client.receive())["ok"]:
            if reply["error"] != "full":
                raise Fault(f"a full daemon answered {reply}")
            refused += 1
        taken += batch - refused
        if refused:
            return taken


async def remove_all(client: Client, to: str) -> int:
    return int((await client.call("remove", to=to, all=True))["removed"])


async def leave_survivors(client: Client, random: Random) -> None:
    """Bursts of rising or falling sizes, with a few messages left of each."""
    percent, held = random.choice([1, 5, 10]), 0
    for size in sorted(random.sample(SIZES, 7), reverse=random.random() < 0.3):
        stays, goes = (encode("post", quiet=True, to=to, body="x" * size) for to in ("q/s", "q/g"))
        held += await fill(client, random, percent * [stays] + (100 - percent) * [goes])
        held -= await remove_all(client, "q/g")
    if (left := await remove_all(client, "q/s")) != held:
        raise Fault(f"of {held} messages that outlived their bursts, {left} were there")


async def work_off(daemon: Daemon, group: str, count: int) -> None:
    async with connect(daemon) as worker:
        await worker.call("subscribe", to="work", group=group, window=100)
        seen = set()
        for _ in range(count):
            job = await worker.read()
            seen.add(job["msg"])
            worker.send("ack", lease=job["lease"], quiet=True)
        await worker.call("ping")
    if len(seen) != count:
        raise Fault(f"of {count} jobs, the group {group} got {len(seen)}")


async def copy_a_backlog(daemon: Daemon, client: Client, random: Random, groups: int) -> None:
    """One group comes after the backlog. Several are there first, and the backlog falls due."""
    names = [f"g{number}" for number in range(groups)]
    if groups > 1:
        for name in names:
            made = await client.call("subscribe", to="work", group=name)
            await client.call("unsubscribe", sub=made["sub"])
    delay_ms, body = (1000, "x" * 500) if groups > 1 else (0, "x" * 50)
    post = encode("post", quiet=True, to="work/t", delay=delay_ms, body=body)
    count = await fill(client, random, [post])
    await asyncio.sleep(delay_ms / 1000)
    async with asyncio.TaskGroup() as workers:
        for name in names:
            workers.create_task(work_off(daemon, name, count))
    for name in names:
        await client.call("ungroup", looper="work", group=name)


async def small_max_memory(build: Path, folder: Path, random: Random, end: float) -> str:
    daemon, rounds = TrialDaemon(build, folder, CONFIG, stateful=False), 0
    async with daemon.running(), connect(daemon) as client, asyncio.TaskGroup() as background:
        gauge = Gauge(daemon)
        watching = background.create_task(gauge.watch())
        while now() < end or rounds < 2:
            async with asyncio.timeout(PATIENCE_S):
                await copy_a_backlog(daemon, client, random, groups=6 if rounds % 2 else 1)
                await leave_survivors(client, random)
            rounds += 1
        watching.cancel()
    return f"{rounds} rounds, {gauge}"
