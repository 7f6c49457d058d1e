"""Ten thousand connections that come and go, reloads, upgrades and restarts."""

import asyncio
import json
import os
import signal
import socket

from client import connect, dial, encode, insist, until_restart
from cycle import Cycle
from daemon import Fault

CONNECTIONS = 10_000
BATCH = 250


def greet(link: socket.socket, number: int) -> None:
    """Sends one request. Most leave something in the daemon that must end with the connection."""
    looper = f"crowd{number % 100}"
    requests = [
        encode("subscribe", to=f"{looper}/{number}"),
        encode("subscribe", to=f"{looper}/{number}/*/x"),
        encode("barrier", looper=looper, label="soak"),
        encode("idle", looper=looper),
        encode("pause", looper=looper, hold=True),
        encode("monitor", to=f"{looper}/{number}"),
        encode("ping") + b'{"op":"post","to":"half/a-li',
        encode("watch", to=f"{looper}/{number}", events=["input"]),
    ]
    request = requests[number // 100 % len(requests)]
    if b'"watch"' not in request:
        link.send(request)
        return
    never_ready = os.eventfd(0)
    try:
        socket.send_fds(link, [request], [never_ready])
    finally:
        os.close(never_ready)


async def expect_success(link: socket.socket) -> None:
    text = await asyncio.get_running_loop().sock_recv(link, 4096)
    if not text or text.startswith(b'{"event":"shutdown"'):
        raise ConnectionResetError("the daemon closed the connection")
    if not json.loads(text.partition(b"\n")[0]).get("ok"):
        raise Fault(f"one of many connections was answered {text!r}")


async def turn_over(cycle: Cycle, crowd: list[socket.socket]) -> None:
    if len(crowd) >= CONNECTIONS:
        cycle.random.shuffle(crowd)
        for _ in range(BATCH):
            crowd.pop().close()
    for _ in range(BATCH):
        crowd.append(await dial(cycle.daemon))
        greet(crowd[-1], cycle.ledger.number())
    for link in crowd[-BATCH:]:
        await expect_success(link)
    cycle.count("connections served", BATCH)
    totals = cycle.ledger.totals
    totals["connections at once"] = max(totals["connections at once"], len(crowd))


async def come_and_go(cycle: Cycle) -> None:
    while cycle.running:
        crowd: list[socket.socket] = []
        try:
            async with until_restart(cycle.daemon):
                while cycle.running or len(crowd) < CONNECTIONS:
                    await turn_over(cycle, crowd)
                    await cycle.rest(0.2 if len(crowd) >= CONNECTIONS else 0)
        finally:
            for link in crowd:
                link.close()


async def reload_once(cycle: Cycle) -> None:
    daemon = cycle.daemon
    valid = cycle.random.random() < 0.8
    good = f"[looper spare]\nmax_messages = {cycle.ledger.number()}\n"
    async with connect(daemon) as client:
        daemon.configure(good if valid else "[looper spare]\nno_such_key = 1\n")
        try:
            client.send("reload")
            reply = await client.receive()
        finally:
            daemon.configure(cycle.random.choice([good, ""]))
    if reply.get("error") != (None if valid else "bad_config"):
        raise Fault(f"reloading a {'good' if valid else 'bad'} configuration gave {reply}")
    daemon.check_running()
    daemon.process.send_signal(signal.SIGHUP)
    cycle.count("reloads", 2)


async def administer(cycle: Cycle, upgrades: bool, restarts: bool) -> None:
    """One task does it all, so that no new program meets a bad configuration."""
    while cycle.running:
        async with until_restart(cycle.daemon):
            await reload_once(cycle)
        await cycle.rest(2)
        if upgrades:
            await insist(cycle.daemon, "upgrade")
            cycle.count("upgrades")
        if restarts and cycle.random.random() < 0.2:
            crash = cycle.random.random() < 0.5
            await cycle.daemon.stop(crash)
            await cycle.daemon.start()
            cycle.count("restarts after SIGKILL" if crash else "clean restarts")
