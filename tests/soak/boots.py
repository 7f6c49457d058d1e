"""A device that boots again and again, and is told the time late or never."""

import struct
import time
from dataclasses import dataclass
from pathlib import Path
from random import Random

from client import Client, Line, connect
from daemon import Fault
from ledger import now
from trial import TrialDaemon

RIG = "tests/store/rig"
# The rig's `struct faults`: zeroes, but for `boot` and `wall_shift_s`.
FAULTS = struct.Struct("=24x i 4x q 4056x")
MINUTE_MS = 60_000
SPANS_MS = [10_000, 5 * MINUTE_MS, 60 * MINUTE_MS, 24 * 60 * MINUTE_MS, 7 * 24 * 60 * MINUTE_MS]
EVERY_MS = 5 * MINUTE_MS
UNSET_MS = 20_000
# For the clocks' rounding, at each boot.
SLACK_MS = 5


@dataclass
class Timer:
    """A delay or a ttl. It may end at its true time, and must once the daemon can know of that."""

    is_ttl: bool
    span_ms: int
    end_ms: int
    left_ms: int  # by the time that has passed in this run, and in those that stopped cleanly
    dated: bool  # the clock has been set in every boot since it began


class Device:
    def __init__(self, daemon: TrialDaemon, random: Random) -> None:
        self.daemon = daemon
        self.random = random
        self.true_ms = int(time.time() * 1000)
        self.is_set = True
        self.timers: dict[str, Timer] = {}
        self.posts = 0
        self.ticks = 0

    def power_on(self) -> None:
        self.true_ms += self.random.choice(SPANS_MS[:3])
        self.is_set = self.random.random() < 0.5
        shift_s = (self.true_ms if self.is_set else UNSET_MS) // 1000 + 1 - int(time.time())
        (self.daemon.folder / "faults").write_bytes(FAULTS.pack(self.daemon.stops + 1, shift_s))

    async def call(self, client: Client, op: str, **fields: object) -> Line:
        client.send(op, **fields)
        while "event" in (line := await client.read()):
            self.ticks += line["to"] == "boots/tick"
            if timer := self.timers.pop(line["key"], None):
                self.check_not_early(timer)
        return line

    def check_not_early(self, timer: Timer) -> None:
        if self.true_ms < timer.end_ms - SLACK_MS:
            raise Fault(f"{timer} ended {timer.end_ms - self.true_ms} ms early")

    async def post(self, client: Client) -> None:
        self.posts += 1
        key, span_ms = str(self.posts), self.random.choice(SPANS_MS)
        is_ttl = self.random.random() < 0.3
        fields = {"to": "kept/t", "ttl": span_ms} if is_ttl else {"to": "boots/t", "delay": span_ms}
        self.timers[key] = Timer(is_ttl, span_ms, self.true_ms + span_ms, span_ms, self.is_set)
        await self.call(client, "post", key=key, durable=True, **fields)

    async def advance(self, client: Client, span_ms: int) -> None:
        ticks = self.ticks
        self.true_ms += span_ms
        await self.call(client, "clock", advance=span_ms)
        await self.call(client, "sync")
        if span_ms > EVERY_MS and self.ticks == ticks:
            raise Fault(f"a repeat of {EVERY_MS} ms did not come in {span_ms}")
        for key, timer in list(self.timers.items()):
            timer.left_ms -= span_ms
            dated = timer.dated and self.is_set
            if timer.is_ttl and not (await self.call(client, "has", to="kept/t", key=key))["found"]:
                self.check_not_early(self.timers.pop(key))
            elif timer.left_ms < 0 or (dated and self.true_ms > timer.end_ms + SLACK_MS):
                raise Fault(f"{timer} has not ended at {self.true_ms}")

    async def live(self, client: Client, crashes: bool) -> None:
        wall_ms = int((await client.call("clock"))["now"])
        if abs(wall_ms - (self.true_ms if self.is_set else UNSET_MS)) > 10 * MINUTE_MS:
            raise Fault("the rig did not take the time that it was given")
        self.true_ms = wall_ms if self.is_set else self.true_ms
        if not self.posts:
            await client.call("post", to="boots/tick", key="tick", every=EVERY_MS, durable=True)
        await self.call(client, "subscribe", to="boots/*")

        left_ms = {key: timer.left_ms for key, timer in self.timers.items()}
        for _ in range(self.random.randint(1, 4)):
            await self.post(client)
            if not self.is_set and self.random.random() < 0.2:
                self.is_set = True
                await self.call(client, "clock", set=self.true_ms)
            await self.advance(client, self.random.choice(SPANS_MS[:4]) + 1000)
        for key, timer in self.timers.items():
            timer.dated &= self.is_set
            timer.left_ms = left_ms.get(key, timer.span_ms) if crashes else timer.left_ms
            timer.left_ms += SLACK_MS


async def boots_without_a_clock(build: Path, folder: Path, random: Random, end: float) -> str:
    daemon = TrialDaemon(build / RIG, folder, "")
    daemon.arguments = ["--clock", "manual"]
    daemon.environment["MQD_FAULTS"] = str(folder / "faults")
    device = Device(daemon, random)
    device.power_on()
    async with daemon.running():
        while now() < end or daemon.stops < 10:
            crashes = random.random() < 0.4
            async with connect(daemon) as client:
                await device.live(client, crashes)
            await daemon.stop(crashes)
            device.power_on()
            await daemon.start()
    return f"{device.posts:,} timers, {daemon.stops:,} boots"
