"""Jobs of every kind for two groups, and workers that hold each start against the promises."""

import asyncio
import math
from collections import Counter

from client import Client, Line, connect, until_restart
from daemon import PATIENCE_S
from ledger import body_of
from mix import BACKOFF_MS, HOUR_MS, MAX_IN_FLIGHT, PER_MS, RATE, Mix, patiently, require, wall_ms

# For times that are rounded to milliseconds, and once more at a reboot.
SLACK_MS = 2


def check_start(mix: Mix, group: str, job: Line, stops: int, crashes: int) -> None:
    books = mix.books[group]
    running = books.running[stops]
    beside = [other for other in running if other["to"] == job["to"]]
    if group == "ordered":
        require(len(running) < MAX_IN_FLIGHT, f"{job} ran above max_in_flight")
        require(not beside, f"{job} ran beside another of its topic")
    if job.get("exclusive"):
        key, place = (job["key"], crashes), (job["when"], job["msg"])
        require(all(other["key"] != job["key"] for other in beside), f"{job} did not run alone")
        require(place >= books.latest.get(key, place), f"{job} ran after a later one")
        books.latest[key] = place
        return
    books.ledger.delivered(job["body"], crashes)
    # A tag is waited for in every group, a topic's order only in its own.
    for other in mix.books.values() if job["what"] else [books]:
        for number in books.follows.get(job["body"]["n"], []):
            require(other.ledger.jobs[number].done, f"{job} ran before job {number} was done")


async def finish(mix: Mix, group: str, client: Client, job: Line, crashes: int) -> None:
    books, lease = mix.books[group], job["lease"]
    if mix.random.random() < 0.1:
        # A dead copy would let the next of its topic or key go first.
        may_die = group == "rated" and not job.get("exclusive")
        ways: list[Line] = [{"reason": "failed"}, {"release": True}, {"dead": may_die}]
        await client.call("nack", lease=lease, detail="why", **mix.random.choice(ways))
    elif job.get("exclusive"):
        books.done[job["key"]] = job["body"]
        await client.call("ack", lease=lease)
    else:
        entry = books.ledger.jobs[job["body"]["n"]]
        entry.done = True
        await client.call("ack", lease=lease, result=job["body"]["n"])
        entry.acknowledged = crashes


async def work(mix: Mix, group: str) -> None:
    """Runs until it is cancelled, and now and then vanishes with a job."""
    daemon = mix.daemon
    while True:
        async with until_restart(daemon), connect(daemon) as client:
            stops, crashes = daemon.stops, daemon.crashes
            running = mix.books[group].running[stops]
            await client.call("subscribe", to="mix/job/**", group=group, lease_time=HOUR_MS)
            while True:
                job = {"what": 0, **await client.read()}
                check_start(mix, group, job, stops, crashes)
                mix.starts[stops] += 1
                running.append(job)
                await mix.rest(0.05 if job.get("exclusive") else 0.004)  # time for a successor
                running.remove(job)
                if mix.random.random() < 0.01:
                    break
                await finish(mix, group, client, job, crashes)


def plan_batch(mix: Mix) -> list[Line]:
    """The first is an hour away, the last waits for all the others, and all are safe to repeat."""
    posts: list[Line] = []
    topics: dict[str, list[int]] = {}
    tag, size = str(mix.ledger.number()), mix.random.randint(3, 200)
    for index in range(size):
        (n,) = {books.ledger.sent(True, 0, 0) for books in mix.books.values()}
        post: Line = {"to": f"mix/job/{mix.random.randrange(8)}", "tag": tag}
        if index == 0:
            post |= {"to": "mix/job/late", "delay": HOUR_MS}
        elif index == size - 1:
            post = {"to": "mix/job/last", "after_tag": tag, "what": 1}
            for books in mix.books.values():
                books.follows[n] = list(range(n - index, n))
        else:
            earlier = topics.setdefault(post["to"], [])
            mix.books["ordered"].follows[n] = earlier[-1:]
            earlier.append(n)
        post |= {"key": str(n), "unique": 2000 * PATIENCE_S, "body": body_of(n)}
        posts.append(post | {"priority": mix.random.choice([-128, 0, 0, 1, 127])})
    return posts


async def run_batch(mix: Mix) -> None:
    posts, began_ms = plan_batch(mix), wall_ms()
    numbers = [post["body"]["n"] for post in posts]
    ledgers = [books.ledger for books in mix.books.values()]
    late = [ledger.jobs[numbers[0]] for ledger in ledgers]
    for job in late:
        job.due = math.inf
    ids = [reply["msg"] for reply in await mix.post_all(posts)]
    for ledger in ledgers:
        for number, msg in zip(numbers, ids):
            ledger.confirmed(number, msg)
    await mix.rest(0.5)
    for job in late:
        job.due = 0
    await mix.ask("reschedule", to="mix/job/late", msg=ids[0], delay=0)
    async for _ in patiently(f"job {numbers[-1]}, which follows the tag {posts[0]['tag']}"):
        if all(ledger.jobs[numbers[-1]].done for ledger in ledgers):
            break
    again = [reply["msg"] for reply in await mix.post_all(posts)]
    require(again == ids, f"unique posts became {again}, and had been {ids}")
    await audit(mix, numbers, began_ms)
    mix.count("jobs", len(posts))


async def read_history(mix: Mix, since_ms: int) -> list[Line]:
    entries: list[Line] = []
    page: Line = {"more": True, "before": None}
    while page["more"]:
        page = await mix.ask("history", to="mix", since=since_ms, before=page["before"], limit=200)
        entries += page["entries"]
    return entries[::-1]


def check_times(entries: list[Line]) -> None:
    """Only the daemon knows just when a lease began."""
    starts: list[int] = []
    failed: dict[tuple[str, int], int] = {}
    for entry in entries:
        if entry["kind"] == "nack" and entry.get("reason") == "failed":
            failed[entry["group"], entry["msg"]] = entry["time"]
        if entry["kind"] != "deliver" or "group" not in entry:
            continue
        waited = entry["time"] - failed.pop((entry["group"], entry["msg"]), 0)
        require(waited >= BACKOFF_MS - SLACK_MS, f"{entry} came {waited} ms after a failure")
        if entry.get("exclusive") and "what" in entry:
            age = entry["time"] - entry["when"]
            require(age <= entry["what"] + SLACK_MS, f"{entry} was lent after its ttl")
        if entry["group"] == "rated":
            starts.append(entry["time"])
    for first, last in zip(starts, starts[RATE:]):
        require(last - first >= PER_MS - SLACK_MS, f"{RATE + 1} starts in {last - first} ms")


async def audit(mix: Mix, numbers: list[int], began_ms: int) -> None:
    """Holds the history since the last crash against the ledgers."""
    await mix.daemon.up.wait()
    crashes = mix.daemon.crashes
    acked = [
        (group, number)
        for group, books in mix.books.items()
        for number in numbers
        if books.ledger.jobs[number].acknowledged == crashes
    ]
    entries = await read_history(mix, max([began_ms, *mix.crashed_ms]))
    if mix.daemon.crashes != crashes:
        return
    check_times(entries)
    kept = Counter((entry["group"], entry["result"]) for entry in entries if "result" in entry)
    for group, number in kept:
        require(mix.books[group].ledger.jobs[number].done, f"history invents an ack of {number}")
    for ack in acked:
        require(kept[ack] == 1, f"history has the ack of {ack} {kept[ack]} times")
    mix.count("history entries", len(entries))


async def supersede(mix: Mix) -> None:
    """Exclusive jobs with one key, of which the last must run. The others have a `ttl`."""
    post: Line = {"to": "mix/job/solo", "key": "solo", "exclusive": True}
    for _ in range(20):
        ttl, priority = mix.random.choice([5, 50, 5000]), mix.random.randint(0, 127)
        await mix.ask("post", **post, ttl=ttl, what=ttl, priority=priority, durable=False, body=0)
    last = mix.ledger.number()
    await mix.ask("post", **post, body=last)
    async for _ in patiently("the last of some exclusive jobs"):
        if all(books.done.get("solo") == last for books in mix.books.values()):
            break
    mix.count("exclusive jobs", 21)


async def run_schedule_now(mix: Mix) -> None:
    """A schedule that is run out of turn runs in both groups, and goes back to its time."""
    number, hour = mix.ledger.number(), wall_ms() // HOUR_MS + 12
    post: Line = {"to": "mix/job/cron", "key": "cron", "body": number}
    post |= {"cron": f"30 {(hour + 5) % 24} * * *", "tz": "Asia/Kolkata"}
    async for _ in patiently("a schedule's own time"):
        if (first := await mix.ask("post", **post))["when"] == hour * HOUR_MS:
            break
    await mix.rest(0.3)
    again = await mix.ask("post", **post)
    require(again["msg"] == first["msg"], f"declaring {first} again made it {again}")
    await mix.ask("reschedule", to="mix/job/cron", msg=first["msg"], delay=0)
    async for _ in patiently("a schedule that was moved to now"):
        if all(books.done.get("cron") == number for books in mix.books.values()):
            break
    mix.count("schedules run")


async def hold_up(mix: Mix) -> None:
    """Nothing runs once a pause or a barrier says so. Dead copies pass a barrier, so they are
    retried between these."""
    daemon = mix.daemon
    await mix.ask("retry", to="mix", all=True)
    await mix.rest(0.3)
    async with until_restart(daemon), connect(daemon) as client:
        stops = daemon.stops
        if mix.random.random() < 0.5:
            await client.call("pause", looper="mix", hold=True)
        else:
            await client.call("barrier", looper="mix", notify=True)
        event = await asyncio.wait_for(client.read(), PATIENCE_S)
        starts = mix.starts[stops]
        running = [job for books in mix.books.values() for job in books.running[stops]]
        await mix.rest(0.1)
        require(not running and mix.starts[stops] == starts, f"jobs ran after {event}")
        mix.count("pauses and barriers")
