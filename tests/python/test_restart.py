"""The daemon is killed, stopped, frozen and upgraded under its clients."""

import asyncio
import itertools
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import mqd


def restart(daemon, number=signal.SIGKILL):
    daemon.stop(number)
    daemon.start()


def freeze(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)


def test_nothing_confirmed_is_lost_under_running_jobs(q, mqd_daemon, gate, until):
    confirmed, done = [], set()
    numbers = itertools.count()
    worker = mqd.Worker()
    worker.job("a/plain", concurrency=4, max_attempts=0)(lambda job: done.add(job.body))

    @worker.job("a/async", concurrency=4, max_attempts=0)
    async def handler(job):
        await asyncio.sleep(0.001)
        done.add(job.body)

    def post(to):
        while not gate.is_set():
            number = next(numbers)
            q.post(to, number, durable=True, key=str(number), unique=600)
            confirmed.append(number)

    mqd_daemon.work(worker)
    with ThreadPoolExecutor() as pool:
        posters = [pool.submit(post, to) for to in ["a/plain", "a/async"] * 2]
        try:
            for number in [signal.SIGKILL, signal.SIGTERM, None, signal.SIGKILL]:
                enough = len(done) + 20
                until(lambda: len(done) > enough or any(poster.done() for poster in posters))
                restart(mqd_daemon, number) if number else q.request("upgrade")
        finally:
            gate.set()
    assert [poster.result() for poster in posters] == [None] * 4
    until(lambda: done == set(confirmed))


def test_an_upgrade_disturbs_no_job_call_or_hold(q, mqd_daemon):
    started, upgraded = threading.Event(), threading.Event()
    worker = mqd.Worker()

    @worker.job("a/b")
    def handler(job):
        started.set()
        upgraded.wait(30)
        return [job.attempt, job.cancelled.is_set()]

    mqd_daemon.work(worker)
    with ThreadPoolExecutor() as pool, q.pause("other"):
        call = pool.submit(q.call, "a/b", timeout=30)
        assert started.wait(30)
        try:
            q.request("upgrade")
        finally:
            upgraded.set()
        assert call.result() == [1, False]


def test_a_subscription_is_renewed_with_what_is_left_of_its_count(q, mqd_daemon):
    messages = q.subscribe("a", count=2)
    q.post("a/b", 1)
    assert messages.next(30).body == 1
    restart(mqd_daemon)
    q.post_many("a/b", [2, 3])
    assert [message.body for message in messages] == [2]
    assert q.status("a")["pending"] == 1


def test_a_job_that_outlives_its_daemon_does_not_answer_for_another(q, mqd_daemon, gate, until):
    started = []
    worker = mqd.Worker()
    worker.job("a/b")(lambda job: started.append(job.body) or gate.wait() and job.body)
    mqd_daemon.work(worker)
    q.post("a/b", "old")
    until(lambda: started)
    restart(mqd_daemon)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(q.call, "a/b", "new", timeout=30)
        until(lambda: q.status("a")["leased"])
        assert started == ["old"]
        gate.set()
        assert call.result() == "new"


def test_what_was_under_way_at_a_crash_is_reported_or_sent_again(mqd_daemon):
    async def main():
        async with mqd.aio.connect() as q:
            call = asyncio.create_task(q.call("a/call"))
            resumed = asyncio.create_task(q.call("a/again", key="k", unique=600, durable=True))
            await asyncio.sleep(0)
            await q.request("sync")
            freeze(mqd_daemon)
            plain = asyncio.create_task(q.post("a/plain"))
            brief = asyncio.create_task(q.post("a/brief", key="k", unique=0.001))
            unique = asyncio.create_task(q.post("a/unique", key="k", unique=600))
            await asyncio.sleep(0.01)
            restart(mqd_daemon)
            errors = await asyncio.gather(call, plain, brief, return_exceptions=True)
            assert list(map(type, errors)) == [mqd.ResultLost, mqd.Unconfirmed, mqd.Unconfirmed]
            assert await q.has("a/unique", msg=(await unique).msg)
            assert not await q.has("a/brief")
            async with q.listen("subscribe", to="a/again", group="g") as leases:
                await leases.request("ack", lease=(await leases.next(30))["lease"], result=7)
            assert await resumed == 7

    asyncio.run(main())


def test_a_request_waits_for_the_daemon_only_so_long(mqd_daemon):
    with mqd.connect(timeout=30) as patient, mqd.Client(timeout=0.1) as q:
        while True:  # on a busy machine, even this may take that long
            try:
                q.request("ping")
                break
            except mqd.Error:
                pass
        freeze(mqd_daemon)
        with pytest.raises(mqd.Unconfirmed, match="silent"):
            q.post("a/b")
        mqd_daemon.stop(signal.SIGKILL)
        with ThreadPoolExecutor() as pool:
            post = pool.submit(patient.post, "a/c")
            with pytest.raises(mqd.Unreachable, match="start it"):
                q.post("a/b")
            mqd_daemon.start()
            assert patient.has("a", msg=post.result().msg) and not patient.has("a/b")
