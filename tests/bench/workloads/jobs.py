"""What each of a group's features costs, beside jobs that use none."""

from model import Ratio, Row, Unit, Workload

from workloads.delivery import measure

BACKLOG = 4096
WINDOW = 256
DAY_MS = 86_400_000

PLAIN = Row("jobs, plain", Unit.RATE)


def share(title: str, factor: float = 0.7, page: bool = False) -> Row:
    return Row(title, Unit.RATE, [Ratio(factor, ["mqd"], PLAIN)], page)


# Each row's settings for the load generator.
SETTINGS: dict[Row, dict[str, int]] = {
    PLAIN: {},
    share("jobs with ten priorities"): {"priorities": 10},
    share("jobs in order, 10,000 topics", page=True): {"max_per_topic": 1, "topics": 10_000},
    share("jobs with unique keys"): {"unique": DAY_MS},
    share("jobs under a rate that is not reached"): {"rate": 100_000},
    share("jobs beside a million stuck ones", 0.9): {
        "stuck": 1_000_000,
        "topics": 1,
        "max_per_topic": WINDOW,
    },
}

TRIALS = [
    trial
    for row, settings in SETTINGS.items()
    for trial in measure(row, ["mqd"], "work", False, backlog=BACKLOG, window=WINDOW, **settings)
]

WORKLOADS = [Workload("jobs", list(SETTINGS), TRIALS, rounds=5)]
