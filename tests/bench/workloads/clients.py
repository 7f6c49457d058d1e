"""The Python and Node.js packages beside RQ and BullMQ, from posting to an empty handler's end.

The poster and the workers share the generator's core. A trial tries each concurrency in turn,
after a turn to warm up, and gives the best.
"""

import os
import subprocess
from pathlib import Path

from model import Ratio, Row, Sample, Samples, Trial, Unit, Workload, on
from rig import TIMEOUT_S, Rig, pinned
from servers import BenchError

PROGRAMS = Path(__file__).parent.parent / "clients"
PYTHON = ["/usr/bin/python3", "-B", str(PROGRAMS / "jobs.py")]  # Debian's, which has RQ
NODE = ["node", str(PROGRAMS / "jobs.js")]
TURN_MS = 400

RQ = Row("Python jobs, beside RQ", Unit.RATE, [Ratio(20, ["redis"])])
RQ_DURABLE = Row("durable Python jobs, beside RQ", Unit.RATE, [Ratio(20, ["redis"])])
BULLMQ = Row("Node.js jobs, beside BullMQ", Unit.RATE, [Ratio(10, ["redis"])])
BULLMQ_DURABLE = Row("durable Node.js jobs, beside BullMQ", Unit.RATE, [Ratio(10, ["redis"])])


def jobs(row: Row, program: list[str], durable: bool, tried: dict[str, list[int]]) -> list[Trial]:
    def run(rig: Rig, system: str) -> Samples:
        environment = {
            **os.environ,
            "PYTHONPATH": str(PROGRAMS.parents[2] / "src/python"),
            "NODE_PATH": str(rig.build / "npm/tests/bench/clients/node_modules"),
        }
        with rig.server(system, durable=durable) as server, pinned(rig.load_cpu):
            numbers = [int(durable), rig.scaled(TURN_MS), tried[system][-1], *tried[system]]
            command = [*program, system, server.launch.address, *map(str, numbers)]
            try:
                done = subprocess.run(
                    command, env=environment, capture_output=True, text=True, timeout=TIMEOUT_S
                )
            except subprocess.TimeoutExpired:
                raise BenchError(f"the jobs did not end in {TIMEOUT_S} s") from None
            if done.returncode:
                raise BenchError(f"{program[-1]} failed\n{done.stderr}")
        return {row: Sample(max(map(float, done.stdout.split()[1:])))}

    return on(list(tried), run)


WORKLOADS = [
    Workload(name, [row], jobs(row, program, durable, {"mqd": ours, "redis": theirs}), rounds=2)
    for name, row, program, durable, ours, theirs in [
        ("python", RQ, PYTHON, False, [16, 64, 256], [1, 2, 4]),
        ("python-durable", RQ_DURABLE, PYTHON, True, [16, 64, 256], [4, 8, 16]),
        ("node", BULLMQ, NODE, False, [64, 256, 1024], [64, 256, 1024]),
        ("node-durable", BULLMQ_DURABLE, NODE, True, [64, 256, 1024], [64, 256, 1024]),
    ]
]
