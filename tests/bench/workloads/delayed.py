"""A large number of messages that are due hours from now."""

from model import REDIS, Below, Ratio, Row, Samples, Trial, Unit, Workload, logarithmic, on
from rig import Rig

MILLION = 1_000_000

KEYED = Row("a million keyed delayed posts", Unit.RATE, [Ratio(4, REDIS)], page=True)
KEYED_MEMORY = Row(
    "memory per keyed delayed message", Unit.BYTES, [Below(220), Ratio(1, REDIS)], page=True
)
CANCEL = Row("cancelling a million by key", Unit.RATE, [Ratio(4, REDIS)])
REPLACE = Row("replacing a million by key", Unit.RATE)
# A sorted set always has keys, so Redis's one trial is the measure of both kinds of post.
POST = Row(
    "a million delayed posts", Unit.RATE, [Ratio(3, REDIS, KEYED), Ratio(1, ["beanstalkd"])]
)
MEMORY = Row(
    "memory per delayed message", Unit.BYTES, [Below(184), Ratio(1, REDIS, KEYED_MEMORY)], page=True
)

POST_X10 = Row("ten million delayed posts", Unit.RATE, [logarithmic(POST, MILLION)])
KEYED_X10 = Row("ten million keyed delayed posts", Unit.RATE, [logarithmic(KEYED, MILLION)])
REPLACE_X10 = Row("replacing among ten million", Unit.RATE, [logarithmic(REPLACE, MILLION)])
CANCEL_X10 = Row("cancelling ten million by key", Unit.RATE, [logarithmic(CANCEL, MILLION)])


def unkeyed(rig: Rig, system: str) -> Samples:
    count = rig.scaled(MILLION)
    with rig.server(system) as server:
        figures = server.load("schedule", count=count)
    return {POST: figures.rate(), MEMORY: figures.growth(count)}


def keyed(rig: Rig, system: str) -> Samples:
    count = rig.scaled(MILLION)
    with rig.server(system) as server:
        figures = server.load("schedule", count=count, keyed=True)
        cancel = server.load("cancel", count=count, keyed=True)
    return {KEYED: figures.rate(), KEYED_MEMORY: figures.growth(count), CANCEL: cancel.rate()}


def replace(rig: Rig, system: str) -> Samples:
    count = rig.scaled(MILLION)
    with rig.server(system) as server:
        server.load("schedule", count=count, keyed=True)
        return {REPLACE: server.load("replace", count=count, keyed=True).rate()}


def unkeyed_x10(rig: Rig, system: str) -> Samples:
    with rig.server(system) as server:
        return {POST_X10: server.load("schedule", count=rig.scaled(10 * MILLION)).rate()}


def keyed_x10(rig: Rig, system: str) -> Samples:
    count = rig.scaled(10 * MILLION)
    with rig.server(system) as server:
        return {
            KEYED_X10: server.load("schedule", count=count, keyed=True).rate(),
            REPLACE_X10: server.load("replace", count=count, keyed=True, ms=2000).rate(),
            CANCEL_X10: server.load("cancel", count=count, keyed=True).rate(),
        }


WORKLOADS = [
    Workload("keyed", [KEYED, CANCEL, KEYED_MEMORY], on(["mqd", *REDIS], keyed), rounds=3),
    Workload("replace", [REPLACE], on(["mqd"], replace), rounds=3),
    Workload(
        "delayed",
        [POST, MEMORY],
        [Trial("mqd", unkeyed), Trial("beanstalkd", unkeyed, rounds=1)],
        rounds=3,
    ),
    Workload("delayed-x10", [POST_X10], on(["mqd"], unkeyed_x10), rounds=3),
    Workload("keyed-x10", [KEYED_X10, REPLACE_X10, CANCEL_X10], on(["mqd"], keyed_x10), rounds=1),
]
