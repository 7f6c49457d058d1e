"""Messages that go out at once, as fast as they can."""

from model import (
    PEERS,
    REDIS,
    Ratio,
    Row,
    Samples,
    Trial,
    Unit,
    Workload,
    logarithmic,
    no_slower_than,
    on,
)
from rig import Rig

MS = 750
MESSAGES = 1_000_000
# How many messages may be on their way: enough to keep any server busy, and few enough that none
# drops a subscriber for being slow.
BACKLOG = 16384
LARGE_BACKLOG = 64
LARGE_SIZE = 65536

PUBLISHERS = ["mqd", "nats", *REDIS, "mosquitto"]
WORK_PEERS = [*REDIS, "jetstream", "mosquitto", "beanstalkd"]

ONE = Row("one to one", Unit.RATE, [Ratio(2, PEERS)], page=True)
MIXED = Row("one to one, second mix", Unit.RATE, [Ratio(1.5, PEERS)], page=True)
TEN = Row("one to ten (copies)", Unit.RATE, [Ratio(3, PEERS)], page=True)
LARGE = Row("64 KiB bodies", Unit.RATE, [Ratio(1, PEERS)], page=True)
# Each has ten times the bytes to copy.
HUGE_FACTOR = 10 * logarithmic(LARGE, LARGE_SIZE).factor
HUGE = Row("640 KiB bodies", Unit.RATE, [Ratio(HUGE_FACTOR, ["mqd"], LARGE, cpu=True)])
WORK = Row("post, take, acknowledge", Unit.RATE, [Ratio(5, REDIS), Ratio(1, WORK_PEERS)], page=True)

PLAIN = Row("one to one, plain", Unit.RATE)
MONITORED = Row("one to one, after a monitor", Unit.RATE, [no_slower_than(PLAIN)])
STATEFUL = Row("one to one, with a state directory", Unit.RATE, [no_slower_than(PLAIN)])
LIBRARY = Row("one to one, through libmqd", Unit.RATE, [Ratio(0.8, ["mqd"], PLAIN)])


def measure(
    row: Row, systems: list[str], scenario: str = "stream", state: bool = False, **settings: int
) -> list[Trial]:
    """Trials that each fill `row` with a rate. They run for MS unless given a `count`."""

    def run(rig: Rig, system: str) -> Samples:
        extent = "count" if "count" in settings else "ms"
        given = {"backlog": BACKLOG, **settings, extent: rig.scaled(settings.get("count", MS))}
        with rig.server(system, durable=state) as server:
            return {row: server.load(scenario, **given).rate()}

    return on(systems, run)


def growth(
    name: str, size: int, titles: tuple[str, str], scenario: str, *keys: str, **fixed: int
) -> Workload:
    """mqd with the settings `keys` at `size`, and at ten times that."""
    small = Row(titles[0], Unit.RATE)
    large = Row(titles[1], Unit.RATE, [logarithmic(small, size)])
    trials = [
        *measure(small, ["mqd"], scenario, False, **dict.fromkeys(keys, size), **fixed),
        *measure(large, ["mqd"], scenario, False, **dict.fromkeys(keys, 10 * size), **fixed),
    ]
    return Workload(f"{name}-x10", [small, large], trials, rounds=5)


WORKLOADS = [
    Workload(
        "stream",
        [ONE],
        measure(ONE, [*PUBLISHERS, "relay"]) + measure(ONE, ["beanstalkd"], "work"),
    ),
    Workload("mixed", [MIXED], measure(MIXED, [*PUBLISHERS, "relay"], mixed=True, backlog=4096)),
    Workload("fanout", [TEN], measure(TEN, [*PUBLISHERS, "relay"], subscribers=10)),
    Workload(
        "large",
        [LARGE],
        measure(LARGE, [*PUBLISHERS, "relay"], size=LARGE_SIZE, backlog=LARGE_BACKLOG)
        + measure(LARGE, ["beanstalkd"], "work", size=LARGE_SIZE, backlog=LARGE_BACKLOG),
    ),
    Workload("work", [WORK], measure(WORK, ["mqd", *WORK_PEERS], "work", backlog=4096)),
    Workload(
        "overheads",
        [PLAIN, MONITORED, STATEFUL, LIBRARY],
        measure(PLAIN, ["mqd"])
        + measure(MONITORED, ["mqd"], monitored=True)
        + measure(STATEFUL, ["mqd"], state=True)
        + measure(LIBRARY, ["mqd"], "library"),
    ),
    Workload(
        "large-x10",
        [HUGE],
        measure(HUGE, ["mqd"], size=10 * LARGE_SIZE, backlog=LARGE_BACKLOG // 10),
        rounds=5,
    ),
    growth("stream", MESSAGES, ("a million messages", "ten million messages"), "stream", "count"),
    growth("work", MESSAGES // 4, ("250,000 jobs", "2.5 million jobs"), "work", "count"),
    growth("subscribers", 10, ("10 subscribers", "100 subscribers"), "stream", "subscribers"),
    growth("topics", 1000, ("1,000 topics", "10,000 topics"), "stream", "topics", loopers=1),
    growth("loopers", 400, ("400 loopers", "4,000 loopers"), "stream", "topics", "loopers"),
]
