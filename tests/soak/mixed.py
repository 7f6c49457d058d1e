"""Every kind of message at once, amid reloads, upgrades, stops, crashes and reboots."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from random import Random

from boots import FAULTS, RIG
from daemon import PATIENCE_S, Fault
from ledger import Ledger
from mix import GROUPS, MAX_IN_FLIGHT, Mix, configuration, wall_ms
from mix_jobs import hold_up, run_batch, run_schedule_now, supersede, work
from mix_state import follow_value, live_and_die, overrun_ring, work_by_priority
from trial import TrialDaemon

Scene = Callable[[Mix], Awaitable[None]]


async def disturb(mix: Mix) -> None:
    daemon, choose = mix.daemon, mix.random.choice
    await mix.rest(1)
    kind = choose(3 * ["reload", "upgrade"] + ["stop", "crash"])
    if kind in ("reload", "upgrade"):
        config = configuration(choose([0, 20, 5000]), choose([0, 0.5, 1]))
        (daemon.folder / "config").write_text(config)
        await mix.ask(kind)
    else:
        await daemon.stop(crash=kind == "crash")
        if kind == "crash":
            await asyncio.sleep(0.002)  # so that no entry of the old run has this time
            mix.crashed_ms.append(wall_ms())
        if choose([False, True]):
            (daemon.folder / "faults").write_bytes(FAULTS.pack(daemon.stops, 0))
            mix.count("reboots")
        await daemon.start()
    mix.count("crashes" if kind == "crash" else f"{kind}s")


SCENES: list[Scene] = [
    disturb,
    run_batch,
    run_batch,
    supersede,
    run_schedule_now,
    live_and_die,
    follow_value,
    work_by_priority,
    overrun_ring,
]


async def repeat(scene: Scene, mix: Mix, for_ever: bool = False) -> None:
    while for_ever or mix.running:
        try:
            await asyncio.wait_for(scene(mix), 2 * PATIENCE_S)
        except TimeoutError:
            raise Fault(f"{scene.__name__} is stuck") from None


async def everything_at_once(build: Path, folder: Path, random: Random, end: float) -> str:
    daemon = TrialDaemon(build / RIG, folder, configuration(0, 0))
    daemon.environment["MQD_FAULTS"] = str(folder / "faults")
    (folder / "faults").write_bytes(FAULTS.pack(0, 0))
    for path in (folder, folder.parent):
        path.chmod(0o710)  # for the client that is another user
    mix = Mix(daemon, Ledger(), random, end)
    async with daemon.running(), asyncio.TaskGroup() as background:
        others = [work(mix, group) for group in GROUPS * (MAX_IN_FLIGHT + 2)]
        tasks = [background.create_task(job) for job in (*others, repeat(hold_up, mix, True))]
        async with asyncio.TaskGroup() as scenes:
            for scene in SCENES:
                scenes.create_task(repeat(scene, mix))
        for task in tasks:
            task.cancel()
    for books in mix.books.values():
        books.ledger.close_books(daemon.crashes)
    return ", ".join(f"{total:,} {what}" for what, total in sorted(mix.ledger.totals.items()))
