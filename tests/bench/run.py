"""Measures mqd beside its peers. docs/performance.md gives the method."""

import argparse
import os
import platform
import re
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from model import Trial, Workload
from report import figures_table, targets_table
from results import Results
from rig import Rig
from servers import PROGRAMS, SYSTEMS, BenchError, installed
from verdict import quantity
from workloads import WORKLOADS

EXAMPLES = """examples:
  make bench BENCH='stream work --systems mqd,redis --rounds 3'
  make bench BENCH='keyed --systems mqd --rounds 1 --wrap "perf record -g -o build/perf.data"'

The exit status is 1 if a trial failed, as when a message is lost; a missed target is only shown."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=EXAMPLES, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help="default: all but the slow ones")
    add("--list", action="store_true", help="list the workloads and their rows")
    add("--all", action="store_true", help="run the slow workloads too")
    add("--systems", default=",".join(SYSTEMS), help="some of " + ", ".join(SYSTEMS))
    add("--rounds", type=int, metavar="N", help="default: each workload's own number")
    add("--minutes", type=float, metavar="M", help="one round, then repeat the page's rows until M")
    add("--server", action="append", default=[], metavar="PEER=PATH", help=", ".join(PROGRAMS))
    add("--size", type=float, default=1, metavar="X", help="multiply counts and durations")
    add("--wrap", type=shlex.split, default=[], metavar="COMMAND", help="run mqd under this")
    add("--build", type=Path, default=Path("build"), metavar="DIR", help="default: build")
    add("--scratch", type=Path, default=Path("/var/tmp"), metavar="DIR", help="default: /var/tmp")
    add("--results", type=Path, metavar="FILE", help="default: bench/results.json in --build")
    args = parser.parse_intermixed_args()

    args.systems = args.systems.split(",")
    names = [workload.name for workload in WORKLOADS]
    for given, known in ((args.workloads, names), (args.systems, list(SYSTEMS))):
        for name in set(given) - set(known):
            parser.error(f"{name!r} is none of {', '.join(known)}")
    if args.size <= 0 or (args.rounds is not None and args.rounds < 1):
        parser.error("--size and --rounds must be positive")
    if args.minutes is not None and (args.minutes <= 0 or args.rounds):
        parser.error("--minutes must be positive, and cannot go with --rounds")
    for given in args.server:
        peer, _, path = given.partition("=")
        if peer not in PROGRAMS or not shutil.which(path):
            parser.error(f"--server {given}: it needs one of {', '.join(PROGRAMS)}, and a program")
        PROGRAMS[peer] = path
    if args.wrap and not shutil.which(args.wrap[0]):
        parser.error(f"--wrap: no such program: {args.wrap[0]}")
    return args


def version_of(program: str, option: str) -> str:
    done = subprocess.run([program, option], capture_output=True, text=True, check=False)
    number = re.search(r"\d+(\.\d+)+", done.stdout)
    return f"{Path(program).name} {number[0] if number else '(version unknown)'}"


def describe_setting(rig: Rig, systems: set[str]) -> str:
    """Also finds a missing peer before any time is spent."""
    peers = {
        "nats": ("nats", "-v"),
        "jetstream": ("nats", "-v"),
        "redis": ("redis", "-v"),
        "valkey": ("valkey", "-v"),
        "mosquitto": ("mosquitto", "-h"),
        "beanstalkd": ("beanstalkd", "-v"),
    }
    programs = sorted({peers[system] for system in systems if system in peers})
    versions = [version_of(str(rig.build / "mqd"), "--version")] if "mqd" in systems else []
    versions += [version_of(installed(program), option) for program, option in programs]

    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", cpuinfo)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"Measured on {time.strftime('%Y-%m-%d')} with {os.cpu_count()}"
        f"{' virtual' if 'hypervisor' in cpuinfo else ''} cores"
        f" ({model[1] if model else platform.machine()}), {memory / 2**30:.0f} GiB of memory and"
        f" Linux {platform.release().partition('-')[0]}: {', '.join(versions)}."
    )


def schedule(
    workloads: list[Workload], systems: list[str], rounds: int | None
) -> Iterator[tuple[int, Workload, Trial]]:
    """Every round runs every workload, and starts each with a different trial from the last."""
    for turn in range(rounds or max(workload.rounds for workload in workloads)):
        for workload in workloads:
            trials = [
                trial
                for trial in workload.trials
                if trial.system in systems and turn < (rounds or trial.rounds or workload.rounds)
            ]
            for index in range(len(trials)):
                yield turn + 1, workload, trials[(turn + index) % len(trials)]


def schedule_within(
    workloads: list[Workload], systems: list[str], minutes: float
) -> Iterator[tuple[int, Workload, Trial]]:
    """One round of all. Then, while it fits, whichever on the page has had the least time."""
    end = time.monotonic() + 60 * minutes
    took: dict[str, list[float]] = {workload.name: [] for workload in workloads}
    waiting = workloads
    while waiting:
        workload = min(waiting, key=lambda w: sum(took[w.name]))
        start = time.monotonic()
        turn = len(took[workload.name]) + 1
        yield from (step for step in schedule([workload], systems, None) if step[0] == turn)
        took[workload.name].append(time.monotonic() - start)
        waiting = [w for w in workloads if not took[w.name]] or [
            w
            for w in workloads
            if any(row.page for row in w.rows)
            and len(took[w.name]) < w.rounds
            and time.monotonic() + took[w.name][-1] < end
        ]


def run_trial(rig: Rig, name: str, trial: Trial, results: Results) -> None:
    try:
        samples = trial.measure(rig, trial.system)
    except (BenchError, OSError) as error:
        results.failures.append(f"{name}: {str(error).splitlines()[0]}")
        print(f"{name}: FAILED: {error}", file=sys.stderr)
        return
    for row, sample in samples.items():
        results.add(row, trial.system, sample)
        print(f"{name}: {row.title}: {quantity(sample.value, row.unit)}", file=sys.stderr)


def make_rig(args: argparse.Namespace) -> Rig:
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        raise BenchError("the server and the generator need a core each")
    descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))
    build, scratch = args.build.resolve(), args.scratch.resolve()
    return Rig(build, scratch, cpus[-1], cpus[-2], args.size, args.wrap)


def run(args: argparse.Namespace) -> Results:
    chosen = [
        workload
        for workload in WORKLOADS
        if args.all or (workload.name in args.workloads if args.workloads else workload.default)
    ]
    systems = [system for system in args.systems if PROGRAMS.get(system) != ""]
    plan = list(schedule(chosen, systems, args.rounds))
    if not plan:
        raise BenchError("none of those systems takes part in those workloads")
    rig = make_rig(args)
    results = Results(describe_setting(rig, {trial.system for _, _, trial in plan}), complete=False)
    steps = schedule_within(chosen, systems, args.minutes) if args.minutes else plan
    try:
        for turn, workload, trial in steps:
            run_trial(rig, f"round {turn}, {workload.name}, {trial.system}", trial, results)
        narrowed = args.workloads or set(args.systems) != set(SYSTEMS)
        results.complete = not narrowed and not args.wrap and args.size == 1
    except KeyboardInterrupt:
        results.failures.append("interrupted")
    results.save(args.results or args.build / "bench/results.json")

    rows = [row for workload in chosen for row in workload.rows]
    print("", figures_table(rows, results), targets_table(rows, results), sep="\n")
    return results


def list_workloads() -> None:
    for workload in WORKLOADS:
        systems = ", ".join(dict.fromkeys(trial.system for trial in workload.trials))
        print(f"{workload.name}{'' if workload.default else ' (slow)'}: {systems}")
        print(*(f"    {row.title}" for row in workload.rows), sep="\n")


def main() -> None:
    args = parse_arguments()
    if args.list:
        list_workloads()
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that servers are stopped
    try:
        failures = run(args).failures
    except (BenchError, OSError) as error:
        failures = [str(error)]
    if failures:
        sys.exit("\n".join(f"bench: {failure}" for failure in failures))


if __name__ == "__main__":
    main()
