import asyncio
import os
import queue
import signal
import subprocess
import sys
import threading
import time

import pytest

import mqd
from mqd import _background
from mqd.testing import Daemon


def work(daemon, handler, to="a/b", **options):
    worker = mqd.Worker()
    worker.job(to, **options)(handler)
    daemon.work(worker)
    return worker


def dead(q):
    return q.request("dead", to="a")["messages"]


def test_a_call_returns_what_the_handler_does(q, mqd_daemon):
    async def double(job):
        return job.body * 2

    work(mqd_daemon, double)
    work(mqd_daemon, lambda job: job.body and mqd.Raw(job.raw), "a/echo")
    assert q.call("a/b", 21) == 42
    assert q.call("a/echo", {"result": 2**70}) == {"result": 2**70}
    assert q.call("a/echo", key="k", unique=60) is None
    with pytest.raises(mqd.ResultLost):
        q.call("a/echo", key="k", unique=60)
    with pytest.raises(mqd.CallTimeout):
        q.call("a/nobody", timeout=0.01)


@pytest.mark.parametrize("handler, reason, detail", [
    (lambda job: 1 / 0, "ZeroDivisionError", "1 / 0"),
    (lambda job: sys.exit("\0\udc80" + "é" * 9000), "SystemExit", "éé"),
    (lambda job: float("nan"), "ValueError", "JSON"),
    (lambda job: "x" * 2**21, "TooLarge", ""),
])
def test_a_failure_has_its_class_and_traceback(q, mqd_daemon, handler, reason, detail):
    work(mqd_daemon, handler, max_attempts=1)
    with pytest.raises(mqd.JobFailed) as caught:
        q.call("a/b")
    assert (caught.value.outcome, caught.value.reason) == ("dead", reason)
    assert detail in dead(q)[0].get("detail", "")


def test_a_handler_chooses_when_to_retry_and_when_not_to():
    attempts = []

    def handler(job):
        attempts.append(job.attempt)
        cause = ValueError("too long for a line " * 100)
        raise (mqd.Retry(30) if job.attempt == 1 else mqd.GiveUp("no use")) from cause

    with Daemon("[daemon]\nmax_line = 1K\n") as daemon:
        work(daemon, handler)
        daemon.client.post("a/b")
        daemon.advance(29.999)
        assert attempts == [1]
        daemon.advance(0.001)
        assert attempts == [1, 2] and dead(daemon.client)[0]["reason"] == "no use"


def test_concurrency_is_reached_and_not_passed(q, mqd_daemon, gate, until):
    started = []
    work(mqd_daemon, lambda job: started.append(job) or gate.wait(), concurrency=3)
    q.post_many("a/b", range(5))
    until(lambda: len(started) == 3)
    assert q.status("a")["leased"] == 3
    gate.set()
    mqd_daemon.settle()
    assert len(started) == 5


def test_a_lease_is_kept_while_even_the_event_loop_is_blocked(q, mqd_daemon, gate, until):
    async def blocks(job):
        gate.wait()

    def deadline():
        return q.request("dump", looper="a")["copies"][0]["until"]

    work(mqd_daemon, blocks, lease_time=0.06)
    q.post("a/b")
    until(lambda: q.status("a")["leased"])
    for _ in range(3):
        now = q.request("clock", advance=0.05)["now"]
        until(lambda: deadline() == now + 60)
    gate.set()
    mqd_daemon.settle()
    assert (q.status("a")["acked"], q.status("a")["failed"]) == (1, 0)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("cause", ["interrupt", "expiry", "quit", "kill", "stop"])
def test_a_handler_is_cancelled(q, mqd_daemon, is_async, cause):
    started, cancelled = threading.Event(), threading.Event()

    def waits(job):
        started.set()
        job.cancelled.wait()
        cancelled.set()
        raise InterruptedError

    async def sleeps(job):
        started.set()
        try:
            await asyncio.sleep(3600)
        finally:
            cancelled.set()

    worker = work(mqd_daemon, sleeps if is_async else waits, lease_time=0.03)
    q.post("a/b")
    assert started.wait(30) and not cancelled.is_set()
    {
        "interrupt": lambda: q.remove("a", all=True, interrupt=True),
        "expiry": lambda: q.request("clock", advance=0.5),
        "quit": lambda: q.request("quit", looper="a"),
        "kill": lambda: mqd_daemon.stop(signal.SIGKILL),
        "stop": lambda: worker.stop(cancel=True),
    }[cause]()
    assert cancelled.wait(30)
    if cause == "stop":
        mqd_daemon.settle()
        assert (q.status("a")["queued"], q.status("a")["failed"]) == (1, 0)


def test_a_job_that_a_stop_has_released_does_not_start_again(q, mqd_daemon):
    runs, loop = queue.SimpleQueue(), _background.loop()

    def waits(job):
        runs.put(job)
        job.cancelled.wait()
        raise InterruptedError

    def dawdle():
        """Gives the handler and the daemon time to answer within each turn of the loop."""
        time.sleep(0.02)
        if slow:
            loop.call_soon(dawdle)

    worker = work(mqd_daemon, waits, lease_time=0.03)
    q.post("a/b")
    runs.get(timeout=30)
    slow = True
    loop.call_soon_threadsafe(dawdle)
    try:
        time.sleep(0.05)
        worker.stop(cancel=True)
        mqd_daemon.settle()
    finally:
        slow = False
        worker.stop(cancel=True)
    assert runs.empty()
    assert (q.status("a")["queued"], q.status("a")["failed"]) == (1, 0)


def test_a_refused_handler_stops_the_worker(q, until):
    worker = mqd.Worker()
    worker.job("a/b")(print)
    worker.job("a/c", jitter=2)(print)
    with pytest.raises(mqd.BadRequest, match="jitter"):
        worker.run()
    until(lambda: q.request("stats")["clients"] == 1)


def test_cancelling_serve_lets_the_jobs_end(mqd_daemon):
    async def main():
        worker, started, go_on = mqd.Worker(), asyncio.Event(), asyncio.Event()

        @worker.job("a/b")
        async def handler(job):
            started.set()
            await go_on.wait()
            return "ended"

        serving = asyncio.create_task(worker.serve())
        async with mqd.aio.connect() as q:
            call = asyncio.create_task(q.call("a/b"))
            await started.wait()
            serving.cancel()
            while (await q.status("a"))["subscribers"]:
                await asyncio.sleep(0.002)
            go_on.set()
            assert await call == "ended"
        with pytest.raises(asyncio.CancelledError):
            await serving

    asyncio.run(main())


PROGRAM = """
import mqd, multiprocessing, sys, time
worker = mqd.Worker()

@worker.job("a/b")
def handler(job):
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[60])
    child.start()
    while child.is_alive():
        child.terminate()
        child.join(0.05)
    print("started", flush=True)
    input()

worker.run()
"""


def test_sigterm_lets_the_running_job_end_and_starts_no_other(q, until):
    q.post_many("a/b", range(2))
    command = [sys.executable, "-B", "-c", PROGRAM]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        assert worker.stdout.readline() == b"started\n"
        assert q.status("a")["subscribers"] == 1
        worker.terminate()
        until(lambda: q.status("a")["subscribers"] == 0)
        assert worker.communicate(b"\n", timeout=30)[0] == b"" and worker.returncode == 0
    status = q.status("a")
    assert (status["acked"], status["failed"], status["pending"]) == (1, 0, 1)


def test_sigterm_is_heard_whichever_thread_it_reaches(q):
    program = """
import mqd, signal
worker = mqd.Worker()
worker.job("a/b")(lambda job: signal.raise_signal(signal.SIGTERM))
worker.run()
"""
    q.post("a/b")
    subprocess.run([sys.executable, "-B", "-c", program], check=True, timeout=30)
    assert q.status("a")["acked"] == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("end, status", [("sys.exit(3)", 3), ("None", 0), ("1 / 0", 1)])
def test_a_forked_child_ends_with_its_handler(q, mqd_daemon, end, status):
    def fork(job):
        if child := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(20)
        eval(end)

    async def fork_in_a_task(job):
        return fork(job)

    work(mqd_daemon, fork)
    work(mqd_daemon, fork_in_a_task, "a/async")
    assert q.call("a/b") == q.call("a/async") == status


def test_settle_gives_up_on_a_stuck_job(q, mqd_daemon):
    work(mqd_daemon, lambda job: job.cancelled.wait())
    q.post("a/b")
    with pytest.raises(TimeoutError):
        mqd_daemon.settle(0.02)
