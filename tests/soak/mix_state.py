"""Values, wills, ties, a ring, priorities and interrupts, each checked whatever comes between."""

import asyncio
import os
import pwd
import socket
from contextlib import closing

from client import Client, Line, connect, until_restart
from mix import HOUR_MS, RING, Mix, patiently, require

STATE: Line = {"to": "mix/state/up", "key": "up", "retain": True}
# What a user with the right `post` alone is told by a ring that is full of another's messages.
REFUSALS: list[tuple[str, Line, str]] = [
    ("post", {"to": "ring/log"}, "full"),
    ("post", {"to": "ring/value", "retain": True}, "denied"),
    ("history", {"to": "ring"}, "denied"),
]


async def await_value(mix: Mix, body: int) -> None:
    async for _ in patiently(f"the value {body}"):
        values = (await mix.ask("get", to=STATE["to"]))["values"]
        if [value["body"] for value in values] == [body]:
            return


async def is_tied(mix: Mix) -> bool:
    return bool((await mix.ask("has", to="mix/tied"))["found"])


async def live_and_die(mix: Mix) -> None:
    """A will is posted and a tie removed when their client ends, in any way, and not before."""
    daemon, up = mix.daemon, 2 * mix.ledger.number()
    confirmed = False
    async with until_restart(daemon), connect(daemon) as client:
        stops = daemon.stops
        await client.call("post", to="mix/tied", on_close="remove", delay=HOUR_MS)
        await client.call("post", **STATE, body=up)
        await client.call("post", **STATE, body=up + 1, on_close="post")
        confirmed = True
        await mix.rest(1)
        wills = (await client.call("dump", to=STATE["to"], bodies=True))["wills"]
        values = (await client.call("get", to=STATE["to"]))["values"]
        waits = [will["body"] for will in wills] == [up + 1]
        waits &= all(value["body"] <= up for value in values) and await is_tied(mix)
        require(waits or daemon.stops != stops, f"a living client has {wills} and {values}")
    if confirmed:
        await await_value(mix, up + 1)
        require(not await is_tied(mix), "a tied message outlived its client")
        mix.count("wills")


async def follow_value(mix: Mix) -> None:
    """A newcomer begins with the value or a later one, and never goes back."""
    daemon = mix.daemon
    async with until_restart(daemon), connect(daemon) as client:
        values = (await client.call("get", to=STATE["to"]))["values"]
        if values:
            await client.call("subscribe", to="mix/state/*")
            first = (await client.read())["body"]
            require(first >= values[0]["body"], f"a newcomer got {first} after {values}")
            mix.count("values found")
    await mix.rest(0.3)


async def take_ranked(mix: Mix, client: Client, left: dict[int, int], gone: set[int]) -> None:
    job = await client.read()
    require(job["msg"] not in gone, f"{job} came again after it was interrupted")
    if job["msg"] in left:
        require(left.pop(job["msg"]) >= max(left.values(), default=-128), f"{job} passed {left}")
    if mix.random.random() < 0.7:
        await client.call("ack", lease=job["lease"])
        return
    await client.call("remove", to=job["to"], msg=job["msg"], interrupt=True)
    told = await client.read()
    require(told == {"event": "interrupt", "lease": job["lease"], "msg": job["msg"]}, str(told))
    await client.call("nack", lease=job["lease"])
    gone.add(job["msg"])
    mix.count("interrupts")


async def work_by_priority(mix: Mix) -> None:
    """A backlog is lent by priority. It is async, so that no barrier holds a part of it."""
    posts: list[Line] = [
        {"to": f"mix/ranked/{n % 3}", "key": str(mix.ledger.number()), "priority": priority}
        for n, priority in enumerate(mix.random.sample(range(-128, 128), 30))
    ]
    replies = await mix.post_all([post | {"async": True} for post in posts])
    left = {reply["msg"]: post["priority"] for post, reply in zip(posts, replies)}
    gone: set[int] = set()
    await mix.rest(0.3)
    while left:
        async with until_restart(mix.daemon), connect(mix.daemon) as client:
            await client.call("subscribe", to="mix/ranked/*", group="ranked")
            while left:
                await take_ranked(mix, client, left, gone)
    await mix.ask("remove", to="mix/ranked/*", all=True)


async def be_refused(mix: Mix) -> None:
    """As another user, but with root's group, which may use the socket."""
    with socket.socket(socket.AF_UNIX) as link:
        os.seteuid(pwd.getpwnam("nobody").pw_uid)
        try:
            link.connect(str(mix.daemon.socket))
        finally:
            os.seteuid(0)
        client = Client(*await asyncio.open_unix_connection(sock=link.dup()))
    with closing(client.writer):
        for op, fields, error in REFUSALS:
            client.send(op, **fields)
            reply = await client.receive()
            require(reply.get("error") == error, f"another user's {op} {fields} got {reply}")


async def overrun_ring(mix: Mix) -> None:
    """It keeps its value and the newest. A user who may only post displaces none of them."""
    bodies = [mix.ledger.number() for _ in range(mix.random.randint(RING, 3 * RING))]
    value: Line = {"to": "ring/value", "retain": True, "body": bodies[0]}
    await mix.post_all([value, *({"to": "ring/log", "body": body} for body in bodies)])
    await mix.rest(1)
    if os.geteuid() == 0:
        async with until_restart(mix.daemon):
            await be_refused(mix)
    kept = [m["body"] for m in (await mix.ask("scan", to="ring", bodies=True))["messages"]]
    kept += [m["body"] for m in (await mix.ask("get", to="ring"))["values"]]
    require(kept == [*bodies[1 - RING:], bodies[0]], f"of {bodies} a ring kept {kept}")
    mix.count("rings overrun")
