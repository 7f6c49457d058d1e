"""What cron rules cost: finding a next time, and holding many that are not due."""

import json
import subprocess
import time

from model import Below, Row, Sample, Samples, Trial, Unit, Workload
from rig import TIMEOUT_S, Rig, pinned
from servers import BenchError

from workloads.bridge import ask_mqd, status

MEAN = Row("a rule's next time, on average", Unit.NANOSECONDS, [Below(10e3)])
WORST = Row("a rule's next time, at worst", Unit.NANOSECONDS, [Below(1e6)])
WAKEUPS = Row("wake-ups in a second, 100,000 schedules", Unit.COUNT, [Below(1, always=True)])


def search(rig: Rig, _system: str) -> Samples:
    with pinned(rig.server_cpu):
        done = subprocess.run(
            [rig.build / "bench/calendar"], capture_output=True, timeout=TIMEOUT_S, check=False
        )
    if done.returncode:
        raise BenchError(f"bench/calendar failed: {done.stderr.decode(errors='replace')}")
    costs = json.loads(done.stdout)
    return {MEAN: Sample(1e3 * costs["next_mean_us"]), WORST: Sample(1e3 * costs["next_worst_us"])}


def waiting(rig: Rig, system: str) -> Samples:
    count = rig.scaled(100_000)
    month = (time.gmtime().tm_mon + 5) % 12 + 1  # half a year away, so that none falls due
    post = {"op": "post", "to": "q/cron", "quiet": True, "tz": "Europe/Berlin"}
    posts = [
        json.dumps({**post, "key": str(i), "cron": f"{i % 60} {i % 24} {i % 28 + 1} {month} *"})
        for i in range(count)
    ]
    with rig.server(system) as server:
        ask_mqd(server, "\n".join([*posts, '{"op":"sync"}']))
        if (held := status(server, "q")["pending"]) != count:
            raise BenchError(f"it holds {held} of {count} schedules")
        figures = server.load("idle", clients=0, ms=rig.scaled(1000))
    return {WAKEUPS: Sample(figures["wakeups"])}


WORKLOADS = [
    Workload("schedules", [MEAN, WORST, WAKEUPS], [Trial("mqd", search), Trial("mqd", waiting)], 2)
]
