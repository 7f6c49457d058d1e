"""How long clients are kept waiting while the daemon changes its program."""

import json
import select
import socket
import time
from contextlib import ExitStack

from model import Below, Row, Sample, Samples, Unit, Workload, on
from rig import Rig, Server, pinned
from servers import BenchError

CROWDED = Row(
    "an upgrade's pause, with 1,000 clients and 10,000 messages",
    Unit.NANOSECONDS,
    [Below(50e6)],
    page=True,
)
LARGE = Row("an upgrade's pause, with a million messages", Unit.NANOSECONDS, [Below(2e9)])
KEYED = Row("an upgrade's pause, with a million keyed messages", Unit.NANOSECONDS, [Below(2e9)])


def send(link: socket.socket, op: str, **fields: object) -> None:
    link.sendall(json.dumps({"op": op, **fields}).encode() + b"\n")


def expect_success(link: socket.socket) -> None:
    reply = link.recv(4096)
    if not reply.startswith(b'{"ok":true'):
        raise BenchError(f"a request was answered {reply!r}")


def pause(server: Server) -> Sample:
    """The longest that a client waits for a `ping`, of those that it sends one after another."""
    longest_ns = 0
    with pinned(server.rig.load_cpu), server.connect() as asker, server.connect() as pinger:
        send(asker, "upgrade")
        while not select.select([asker], [], [], 0)[0]:
            start_ns = time.monotonic_ns()
            send(pinger, "ping")
            expect_success(pinger)
            longest_ns = max(longest_ns, time.monotonic_ns() - start_ns)
            time.sleep(0.0002)  # the new program is tried on the server's core
        expect_success(asker)
    return Sample(longest_ns)


def crowded(rig: Rig, system: str) -> Samples:
    with rig.server(system, durable=True) as server, ExitStack() as links:
        for number in range(rig.scaled(1000)):
            link = links.enter_context(server.connect())
            send(link, "subscribe", to=f"crowd/{number}")
            expect_success(link)
        server.load("schedule", count=rig.scaled(10_000))
        return {CROWDED: pause(server)}


def large(rig: Rig, system: str) -> Samples:
    samples = {}
    for row in LARGE, KEYED:
        with rig.server(system) as server:
            server.load("schedule", count=rig.scaled(1_000_000), keyed=row is KEYED)
            samples[row] = pause(server)
    return samples


WORKLOADS = [
    Workload("upgrade", [CROWDED], on(["mqd"], crowded)),
    Workload("upgrade-large", [LARGE, KEYED], on(["mqd"], large), rounds=3),
]
