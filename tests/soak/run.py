"""Abuses a private mqd for a long time, and accounts for every confirmed message.

The time passes in cycles. In each, 10,000 connections come and go amid floods, stalled readers,
killed workers and reloads. Then the clients leave: the daemon must be empty, the ledger must
balance, and the descriptors must be back where they began. For the first 45% one program does it
all, and its memory must stay flat and fall back after a burst of 200 MB. For the next 30% it is
upgraded every second or two, which must disconnect nobody and leave memory flat too. For the rest
it is also restarted, by SIGTERM and by SIGKILL.

Four trials follow, each with a daemon of its own and for a further 3% of the time: clean stops
with a subscriber `stalled` beside a group, and with a lone `slow` one; `boots` without a clock;
and the `limits` of a small max_memory. The last, for a further 25%, is `mixed`: ordered, rated,
exclusive, unique and blocked jobs, schedules, values, wills, a ring and the history, amid pauses,
barriers, reloads, upgrades, stops, crashes and reboots. Only root's run has a second user."""

import argparse
import asyncio
import random
import resource
import shutil
import signal
import sys
import tempfile
import traceback
from pathlib import Path

from churn import CONNECTIONS, administer, come_and_go
from client import insist
from cycle import Cycle
from daemon import PATIENCE_S, Daemon, Fault
from footprint import check_burst, check_descriptors, check_flat
from jobs import collect_mqctl_record, post_jobs, remind_and_cancel, run_and_kill_mqctl, work
from ledger import Ledger, now
from streams import flood, never_read, stall
from trials import TRIALS

CYCLE_S = 30
# The shares of the time by which these parts are over.
STEADY_SHARE = 0.45
UPGRADES_SHARE = 0.76
TRIAL_SHARE = 0.03
MIXED_SHARE = 0.25
CLIENTS = 2 * [post_jobs] + [
    remind_and_cancel,
    run_and_kill_mqctl,
    flood,
    stall,
    never_read,
    come_and_go,
]
HOLDINGS = ["pending", "waiting", "queued", "leased", "dead", "bytes"]


async def await_empty(daemon: Daemon, counts: list[str]) -> None:
    deadline = now() + PATIENCE_S
    while True:
        loopers = (await insist(daemon, "stats"))["loopers"]
        holding = [looper for looper in loopers if any(looper[count] for count in counts)]
        if not holding:
            return
        if now() > deadline:
            raise Fault(f"the daemon did not become empty: {holding[:3]}")
        await asyncio.sleep(0.2)


async def run_cycle(cycle: Cycle, upgrades: bool, restarts: bool) -> None:
    async with asyncio.timeout(CYCLE_S + 3 * PATIENCE_S), asyncio.TaskGroup() as background:
        workers = [background.create_task(work(cycle)) for _ in range(3)]
        async with asyncio.TaskGroup() as clients:
            clients.create_task(administer(cycle, upgrades, restarts))
            for client in CLIENTS:
                clients.create_task(client(cycle))
        await await_empty(cycle.daemon, HOLDINGS)
        for worker in workers:
            worker.cancel()
    await await_empty(cycle.daemon, [*HOLDINGS, "barriers", "subscribers", "paused"])
    collect_mqctl_record(cycle)
    cycle.ledger.close_books(cycle.daemon.crashes)


class Soak:
    def __init__(self, daemon: Daemon, seconds: float, seed: int) -> None:
        self.daemon = daemon
        self.seconds = seconds
        self.random = random.Random(seed)
        self.ledger = Ledger()
        self.start = now()
        self.descriptors = 0

    def say(self, text: str) -> None:
        minutes, seconds = divmod(round(now() - self.start), 60)
        print(f"{minutes:2}:{seconds:02}  {text}", flush=True)

    async def cycles(self, share: float, upgrades: bool, restarts: bool) -> list[float]:
        """Runs until `share` of the time has passed. Returns the memory at rest after each."""
        daemon, rss_mib = self.daemon, list[float]()
        while now() < self.start + share * self.seconds or not rss_mib:
            end = now() + min(CYCLE_S, max(5, self.seconds / 30))
            await run_cycle(Cycle(daemon, self.ledger, self.random, end), upgrades, restarts)
            if upgrades:  # so that all that is measured is what a handover carries on
                await insist(daemon, "upgrade")
            await check_descriptors(daemon, self.descriptors)
            await asyncio.sleep(2)  # time to give memory back
            rss_mib.append(daemon.rss_mib())
            self.say(
                f"balanced: {rss_mib[-1]:.1f} MiB, {daemon.descriptors()} descriptors,"
                f" {daemon.disk_mib():.1f} MiB on disk, {daemon.stops} restarts,"
                f" {self.ledger.totals['upgrades']} upgrades"
            )
        return rss_mib

    async def trial(self, name: str, share: float) -> None:
        build, folder = self.daemon.build, self.daemon.folder / name
        outcome = await TRIALS[name](build, folder, self.random, now() + share * self.seconds)
        self.say(f"{name}: {outcome}")

    async def run(self, only_upgrades: bool) -> None:
        daemon = self.daemon
        await daemon.start()
        try:
            await asyncio.sleep(0.5)  # for it to close the connection that found it up
            self.descriptors = daemon.descriptors()
            self.say(f"started: {daemon.rss_mib():.1f} MiB, {self.descriptors} descriptors")
            if not only_upgrades:
                self.say(check_flat(await self.cycles(STEADY_SHARE, False, False)))
                self.say(await check_burst(daemon))
            restarts = daemon.stateful and not only_upgrades
            self.say(check_flat(await self.cycles(UPGRADES_SHARE if restarts else 1, True, False)))
            if restarts:
                await self.cycles(1, upgrades=True, restarts=True)
            await daemon.stop()
        finally:
            if daemon.process.returncode is None:
                daemon.process.kill()
                await daemon.process.wait()
            elif daemon.up.is_set():
                self.say(f"the daemon ended with status {daemon.process.returncode}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--minutes", type=float, default=20, metavar="N", help="default: 20")
    add("--seed", type=int, default=1, metavar="N", help="of the choices; timing varies anyway")
    add("--stateless", action="store_true", help="no state directory, and so no restarts")
    add("--only", choices=["upgrades", *TRIALS], help="just this part, for all of the time")
    add("--build", type=Path, default=Path("build"), metavar="DIR", help="default: build")
    add("--scratch", type=Path, default=Path("/var/tmp"), metavar="DIR", help="default: /var/tmp")
    args = parser.parse_args()
    if args.minutes <= 0:
        parser.error("--minutes must be positive")
    return args


def explain(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return "\n".join(map(explain, error.exceptions))
    return str(error) if isinstance(error, Fault) else "".join(traceback.format_exception(error))


def main() -> None:
    args = parse_arguments()
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if limit < 1.3 * CONNECTIONS:
        sys.exit(f"soak: the hard limit of {limit} open files is below {1.3 * CONNECTIONS:.0f}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the daemon is stopped

    folder = Path(tempfile.mkdtemp(prefix="mqd-soak.", dir=args.scratch.resolve()))
    daemon = Daemon(args.build.resolve(), folder, stateful=not args.stateless)
    soak = Soak(daemon, args.minutes * 60, args.seed)
    try:
        if args.only == "upgrades":
            asyncio.run(soak.run(only_upgrades=True))
        elif args.only:
            asyncio.run(soak.trial(args.only, 1))
        else:
            asyncio.run(soak.run(only_upgrades=False))
            for name in ["limits"] if args.stateless else TRIALS:
                asyncio.run(soak.trial(name, MIXED_SHARE if name == "mixed" else TRIAL_SHARE))
    except KeyboardInterrupt:
        sys.exit("soak: interrupted")
    except Exception as error:
        kept = folder.rename(f"{folder}.failed")
        sys.exit(f"soak: FAILED: {explain(error)}\nThe daemon's log and state are in {kept}.")
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    for what, total in sorted(soak.ledger.totals.items()):
        print(f"{total:>12,}  {what}")
    print("The soak passed.")


if __name__ == "__main__":
    main()
