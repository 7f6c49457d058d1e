"""Delayed posts that are synced to disk before they are confirmed, and starting up with them."""

import time

from model import REDIS, Ratio, Row, Sample, Samples, Trial, Unit, Workload, logarithmic, on
from rig import Rig, Server
from servers import BenchError

MILLION = 1_000_000

CLIENTS = Row("durable posts, 50 clients", Unit.RATE, [Ratio(1.5, REDIS)], page=True)
CLIENTS_X10 = Row("durable posts, 500 clients", Unit.RATE, [logarithmic(CLIENTS, 50)])
PIPELINED = Row("a million durable posts, pipelined", Unit.RATE, [Ratio(1, REDIS)])
START = Row("start with a million stored", Unit.NANOSECONDS, [Ratio(1 / 1.5, REDIS)])
PIPELINED_X10 = Row("ten million durable posts", Unit.RATE, [logarithmic(PIPELINED, MILLION)])
START_X10 = Row("start with ten million stored", Unit.NANOSECONDS, [logarithmic(START, MILLION)])


def clients(row: Row, count: int, systems: list[str]) -> list[Trial]:
    def run(rig: Rig, system: str) -> Samples:
        with rig.server(system, durable=True) as server:
            ms = rig.scaled(1000)
            figures = server.load("schedule", durable=True, clients=count, backlog=1, ms=ms)
        return {row: figures.rate()}

    return on(systems, run)


def rewrite_log(redis: Server) -> None:
    """Redis loads a rewritten log several times as fast as one of commands."""
    with redis.connect() as link, link.makefile("rb") as replies:
        link.sendall(b"BGREWRITEAOF\r\n")
        replies.readline()
        info = b"aof_rewrite_in_progress:1"
        while b"aof_rewrite_in_progress:1" in info:
            time.sleep(0.05)
            link.sendall(b"INFO persistence\r\n")
            info = replies.read(int(replies.readline()[1:]) + 2)
    if b"aof_rewrites:1" not in info or b"aof_last_bgrewrite_status:ok" not in info:
        raise BenchError("Redis did not rewrite its log")


def fill_and_restart(rig: Rig, system: str, count: int) -> tuple[Sample, Sample]:
    with rig.server(system, durable=True) as server:
        rate = server.load("schedule", durable=True, count=count).rate()
        if system in REDIS:
            rewrite_log(server)
        server.stop()
        server.start()
        figures = server.load("count", count=count)
    start = Sample(figures["answered_ns"] - server.started_ns, figures["server_ns"] / count)
    return rate, start


def stored(rig: Rig, system: str) -> Samples:
    return dict(zip([PIPELINED, START], fill_and_restart(rig, system, rig.scaled(MILLION))))


def stored_x10(rig: Rig, system: str) -> Samples:
    count = rig.scaled(10 * MILLION)
    return dict(zip([PIPELINED_X10, START_X10], fill_and_restart(rig, system, count)))


WORKLOADS = [
    Workload("durable", [CLIENTS], clients(CLIENTS, 50, ["mqd", *REDIS, "beanstalkd"])),
    Workload("durable-x10", [CLIENTS_X10], clients(CLIENTS_X10, 500, ["mqd"]), rounds=3),
    Workload("stored", [PIPELINED, START], on(["mqd", *REDIS], stored), rounds=3),
    Workload("stored-x10", [PIPELINED_X10, START_X10], on(["mqd"], stored_x10), 1, default=False),
]
