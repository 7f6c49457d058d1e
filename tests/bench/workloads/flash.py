"""What a durable job asks of the disk from post to `ack`, when jobs come one at a time."""

import json
import re
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from model import Below, Row, Sample, Samples, Trial, Unit, Workload
from rig import Rig, Server
from servers import BenchError, installed

JOBS = 200
# Time for a commit that nobody waits for, unless `commit_delay` holds it back.
PAUSE_S = 0.005
POST = {"op": "post", "to": "q/shop42/order", "durable": True, "body": "x" * 98}


def run_jobs(server: Server, count: int) -> None:
    with server.connect() as link, link.makefile("rb") as lines:

        def call(request: dict[str, Any], events: int = 0) -> Any:
            """Returns the last line, once the reply and that many events have come."""
            link.sendall(json.dumps(request).encode() + b"\n")
            answers = [json.loads(lines.readline())]
            if not answers[0]["ok"]:
                raise BenchError(answers[0]["detail"])
            answers += [json.loads(lines.readline()) for _ in range(events)]
            time.sleep(PAUSE_S)
            return answers[-1]

        call({"op": "subscribe", "to": "q", "group": "workers"})
        for _ in range(count):
            call({"op": "ack", "lease": call(POST, events=1)["lease"]})


def traced(syncs: Row, written: Row, *settings: str) -> Trial:
    def run(rig: Rig, system: str) -> Samples:
        count = rig.scaled(JOBS)
        with tempfile.NamedTemporaryFile(dir=rig.scratch) as file:
            log = Path(file.name)
            calls = "trace=fsync,fdatasync,pwrite64"
            strace = [installed("strace"), "-fqq", "--seccomp-bpf", "-s0", "-e", calls, "-o"]
            watched = replace(rig, wrap=[*strace, file.name])
            with watched.server(system, durable=True, settings=settings) as server:
                run_jobs(server, 1)
                start = log.stat().st_size
                run_jobs(server, count)
                trace = log.read_text()[start:]
        sizes = re.findall(r"pwrite64\(\d+, \S+ (\d+),", trace)
        return {
            syncs: Sample(trace.count("sync(") / count),
            written: Sample(sum(map(int, sizes)) / count),
        }

    return Trial("mqd", run)


SYNCS = Row("syncs per durable job", Unit.COUNT)
WRITTEN = Row("bytes written per durable job", Unit.BYTES)
# One is the job's own. SQLite's checkpoints, which many jobs share, add a little.
DELAYED_SYNCS = Row("syncs per durable job, with commit_delay", Unit.COUNT, [Below(1.05)])
DELAYED_WRITTEN = Row("bytes written per durable job, with commit_delay", Unit.BYTES)

WORKLOADS = [
    Workload(
        "flash",
        [SYNCS, WRITTEN, DELAYED_SYNCS, DELAYED_WRITTEN],
        [traced(SYNCS, WRITTEN), traced(DELAYED_SYNCS, DELAYED_WRITTEN, "commit_delay = 5s")],
        rounds=1,
    )
]
