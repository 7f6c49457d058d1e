"""Clients that post jobs and reminders, and workers that do the jobs and get killed."""

import asyncio
import json
from collections import deque
from contextlib import suppress

from client import Client, connect, insist, until_restart
from cycle import Cycle
from daemon import Fault
from ledger import Job, body_of

# No lease runs out, so a job that comes twice without cause can be told from a retry.
LEASE_MS = 3_600_000
HOUR_MS = 3_600_000
# SIGKILL can cut a write at a page's end. So a record starts its own line, and is whole only with
# its full stop. The job of one that was cut was not acknowledged, and has to come again.
RECORD_BODY = 'read -r body; printf "\\n%s." "$body" >>"$0"'


async def post_batch(cycle: Cycle, client: Client, crashes: int) -> None:
    choose = cycle.random.choice
    numbers = []
    for _ in range(cycle.random.randint(1, 400)):
        durable = cycle.daemon.stateful and choose([True, False])
        delay = choose([0, 0, 0, 5, 200, 2000])
        numbers.append(cycle.ledger.sent(durable, crashes, delay))
        to = f"jobs/{numbers[-1] % 50}"
        client.send("post", to=to, delay=delay, durable=durable, body=body_of(numbers[-1]))
    for number in numbers:
        cycle.ledger.confirmed(number, (await client.read())["msg"])


async def post_jobs(cycle: Cycle) -> None:
    while cycle.running:
        async with until_restart(cycle.daemon):
            crashes = cycle.daemon.crashes
            async with connect(cycle.daemon) as client:
                while cycle.running:
                    await post_batch(cycle, client, crashes)
                    await cycle.rest(0.1)


async def work_for_a_while(cycle: Cycle, client: Client, crashes: int) -> None:
    """Returns with leases still held."""
    unanswered: deque[Job | None] = deque([None])
    client.send("subscribe", to="jobs/**", group="workers", window=128, lease_time=LEASE_MS)
    for _ in range(cycle.random.randint(2, 600)):
        line = await client.read()
        if "event" not in line:
            if acknowledged := unanswered.popleft():
                acknowledged.acknowledged = crashes
            continue
        job = cycle.ledger.delivered(line["body"], crashes)
        if cycle.random.random() < 0.05:
            client.send("nack", lease=line["lease"], reason="not this time")
            unanswered.append(None)
        else:
            job.done = True
            client.send("ack", lease=line["lease"])
            unanswered.append(job)
    await cycle.rest(0.05)


async def work(cycle: Cycle) -> None:
    """Runs until it is cancelled."""
    while True:
        async with until_restart(cycle.daemon):
            crashes = cycle.daemon.crashes
            async with connect(cycle.daemon) as client:
                await work_for_a_while(cycle, client, crashes)
                cycle.count("workers that vanished")


async def run_and_kill_mqctl(cycle: Cycle) -> None:
    """Real workers, whose command records each body in a file."""
    daemon = cycle.daemon
    record = daemon.folder / "worked"
    command = ["work", "jobs/**", "--group", "workers", "--jobs", "2", "--"]
    command += ["sh", "-c", RECORD_BODY, str(record)]
    while cycle.running:
        await daemon.up.wait()
        stops = daemon.stops
        with (daemon.folder / "mqctl.log").open("a") as log:
            worker = await asyncio.create_subprocess_exec(
                daemon.build / "mqctl", "--socket", daemon.socket, *command, stderr=log
            )
        try:
            await cycle.rest(3)
            if worker.returncode is not None and (daemon.stops == stops or worker.returncode != 3):
                raise Fault(f"mqctl work ended by itself, with status {worker.returncode}")
        finally:
            with suppress(ProcessLookupError):
                worker.kill()
            await worker.wait()
        cycle.count("mqctl workers killed")


def collect_mqctl_record(cycle: Cycle) -> None:
    record = cycle.daemon.folder / "worked"
    record.touch()
    for line in record.read_text().splitlines():
        if not line.endswith(".") or line == ".":  # cut, or killed before it had a body
            continue
        body = json.loads(line.removesuffix("."))
        if body != body_of(body["n"]):
            raise Fault(f"a job's body was damaged: {body}")
        if job := cycle.ledger.jobs.get(body["n"]):
            job.done = True
            cycle.count("jobs that mqctl ran")
    record.unlink()


async def remind_and_cancel(cycle: Cycle) -> None:
    """A confirmed reminder must still be there later. That a cancelled one stays away is seen when
    the cycle ends and the daemon must be empty."""
    daemon = cycle.daemon
    while cycle.running:
        keys = [str(cycle.ledger.number()) for _ in range(10)]
        for key in keys * 2:  # the second post replaces the first
            await insist(
                daemon, "post", to="reminders/due", key=key, delay=HOUR_MS, durable=daemon.stateful
            )
        await cycle.rest(4)
        for key in keys:
            if not (await insist(daemon, "has", to="reminders/due", key=key))["found"]:
                raise Fault(f"the confirmed reminder {key} was lost")
            await insist(daemon, "remove", to="reminders/due", key=key)
        cycle.count("reminders found and cancelled", len(keys))
