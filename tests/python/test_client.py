import asyncio
import os
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest

import mqd


def test_durations_and_times_arrive_exactly(q):
    now = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=q.request("clock")["now"])
    later = now + timedelta(seconds=1.1)
    assert q.post("a/b", delay=1.1).when == later
    assert q.post("a/b", delay=timedelta(seconds=1.1)).when == later
    assert q.post("a/b", at=later.astimezone(timezone(timedelta(hours=5)))).when == later
    assert q.post("a/b", at=later.timestamp(), async_=True).when == later


@pytest.mark.parametrize("body, fields, error, says", [
    ([float("nan")], {}, ValueError, "JSON"),
    (None, {"delay": float("inf")}, ValueError, "JSON"),
    (b"bytes", {}, TypeError, "bytes"),
    (None, {"at": datetime(2030, 1, 1)}, ValueError, "no time zone"),
    (None, {"delay": "5s"}, TypeError, "delay must be seconds"),
    (None, {"at": timedelta(1)}, TypeError, "at must be seconds or a datetime"),
])
def test_bad_values_are_refused_before_anything_is_sent(tmp_path, body, fields, error, says):
    with pytest.raises(error, match=says):
        mqd.Client(tmp_path / "none").post("a/b", body, **fields)


def test_refusals_have_classes_and_leave_the_connection_usable(q):
    for error, op, fields in [
        (mqd.BadAddress, "post", {"to": "no topic"}),
        (mqd.BadRequest, "remove", {"to": "a", "key": None, "tag": "t"}),
        (mqd.TooLarge, "post", {"to": "a/b", "body": "x" * 2**21}),
        (mqd.NotFound, "status", {"looper": "a"}),
        (mqd.UnknownOp, "nonsense", {}),
    ]:
        with pytest.raises(error) as caught:
            q.request(op, **fields)
        copy = pickle.loads(pickle.dumps(caught.value))
        assert type(copy) is error and copy.detail and copy.detail in str(copy)
    assert q.request("ping")["protocol"] == 1


def test_no_daemon_says_what_to_do(tmp_path):
    with pytest.raises(mqd.Unreachable, match=f"start it with 'mqd --socket {tmp_path}/s'"):
        mqd.connect(tmp_path / "s")
    (tmp_path / "s").touch()
    with pytest.raises(mqd.Unreachable, match="not a socket"):
        mqd.Client(tmp_path / "s").post("a/b")


def test_no_permission_says_what_to_do(mqd_daemon):
    me = os.geteuid()
    mqd_daemon.path.chmod(0)
    with pytest.raises(mqd.Unreachable, match="join the socket's group"):
        try:
            os.seteuid(me or 65534)
            mqd.connect()
        finally:
            os.seteuid(me)


def test_a_refused_subscription_says_why(q):
    with pytest.raises(mqd.BadAddress):
        q.subscribe("a/**/b")


def test_bodies_keep_their_text(q):
    texts = ['{"n": 9007199254740993, "body": 1.10}', "9" * 5000]
    q.post_many("a/b", map(mqd.Raw, texts), tag=',"body":')
    q.post("a/b", "é\n\udc80\u2028")
    first, second, third = q.subscribe("a", count=3)
    assert [first.raw, second.raw] == texts and first.tag == ',"body":'
    assert first.body["n"] == 2**53 + 1 and third.body == "é\n\udc80\u2028"
    with pytest.raises(ValueError):
        mqd.Raw('1}\n{"op":"quit"')


def test_a_batch_says_which_posts_failed(q):
    q.request("create", looper="a", max_messages=2)
    with pytest.raises(mqd.BatchFailed, match="1 of 3") as caught:
        q.post_many("a/b", range(3))
    assert [type(result) for result in caught.value.results] == [mqd.Posted, mqd.Posted, mqd.Full]
    assert q.post_many("a/b", []) == []


def test_selections_and_values(q):
    q.post("a/b", key="k", delay=60)
    assert q.has("a", key="k") and q.reschedule("a", key="k", delay=0) == 1
    assert q.remove("a", key="k") == 1 and not q.has("a")
    for number in range(3):
        q.post(f"power/{number}", number, retain=True)
    assert q.get("power") == {"power/0": 0, "power/1": 1, "power/2": 2}
    assert q.subscribe("power").next(30).retained


def test_threads_share_one_connection(q):
    with ThreadPoolExecutor(8) as pool:
        posted = list(pool.map(lambda n: q.post("a/b", n).msg, range(200)))
    assert q.request("stats")["clients"] == 1
    assert {m.msg: m.body for m in q.subscribe("a", count=200)} == dict(zip(posted, range(200)))


def test_a_client_that_is_dropped_closes(q, until):
    mqd.connect().post("a/b")
    until(lambda: q.request("stats")["clients"] == 1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_makes_its_own_connection_and_keeps_none_of_its_parent(q, until):
    other = mqd.connect()
    other.post("a/will", on_close="post")
    with q.subscribe("a") as messages:
        if not (child := os.fork()):
            try:
                q.post("a/child", os.getpid())
                signal.pause()
            finally:
                os._exit(1)
        try:
            assert messages.next(30).body == child
            other.close()
            assert messages.next(30).to == "a/will"
            assert q.request("ping")["ok"]
        finally:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def test_a_slow_consumer_holds_little_misses_nothing_and_gets_its_replies(q):
    with q.subscribe("a", count=1000) as messages:
        q.post_many("a/b", [[n, "x" * 4000] for n in range(1000)])
        for _ in range(50):
            assert q.status("a")["pending"] > 500
        assert [message.body[0] for message in messages] == list(range(1000))
        assert messages.missed == 0


def test_a_stream_ends_with_its_loop_or_its_looper(q, until):
    q.post("a/b")
    for _ in q.subscribe("a"):
        break
    until(lambda: q.status("a")["subscribers"] == 0)
    messages = q.subscribe("a")
    with pytest.raises(TimeoutError):
        messages.next(0.01)
    q.request("quit", looper="a")
    assert list(messages) == []


def test_any_event_can_be_heard_and_a_descriptor_sent(q):
    readable, writable = os.pipe()
    with q.listen("monitor", to="a") as traces, q.subscribe("a") as messages:
        q.request("watch", to="a/pipe", events=["input"], body=[1], fd=readable)
        os.close(readable)
        os.close(writable)
        assert messages.next(30).fields["events"] == ["error"]
        assert traces.next(30)["body"] == [1]


@pytest.mark.parametrize("fd, error", [(-1, OSError), (2**40, OverflowError), ("0", TypeError)])
def test_a_descriptor_that_cannot_be_sent_fails_only_its_request(mqd_daemon, fd, error):
    async def main():
        async with asyncio.timeout(30), mqd.aio.connect() as q:
            watch = q.request("watch", to="a/pipe", events=["input"], fd=fd)
            answers = await asyncio.gather(
                q.post("a/b"), watch, q.post("a/b"), return_exceptions=True
            )
            assert [type(answer) for answer in answers] == [mqd.Posted, error, mqd.Posted]
            assert (await q.status("a"))["posted"] == 2

    asyncio.run(main())


@pytest.mark.parametrize("kind", ["pause", "barrier"])
def test_a_hold_lasts_for_its_block(q, mqd_daemon, kind):
    hold = getattr(q, kind)
    with q.subscribe("a") as messages:
        with pytest.raises(KeyError), hold("a"):
            q.post("a/b", 1)
            q.request("sync")
            assert q.status("a")["pending"] == 1
            raise KeyError
        assert messages.next(30).body == 1
    with hold("a"):
        pass
    with pytest.raises(mqd.HoldLost), hold("a"):
        mqd_daemon.stop(signal.SIGKILL)


def test_asyncio_calls_share_a_connection_and_survive_cancellation(mqd_daemon):
    async def main():
        async with mqd.aio.connect() as q:
            tasks = [asyncio.create_task(q.post("a/b", n)) for n in range(100)]
            await asyncio.sleep(0)
            for task in tasks[::2]:
                task.cancel()
            posted = await asyncio.gather(*tasks[1::2])
            count = (await q.status("a"))["pending"]
            bodies = {m.msg: m.body async for m in q.subscribe("a", count=count)}
            assert [bodies[each.msg] for each in posted] == list(range(1, 100, 2))
            async with q.pause("a"):
                assert (await q.status("a"))["paused"]
            last = asyncio.create_task(q.post("a/b"))
            call = asyncio.create_task(q.call("a/b"))
            await asyncio.sleep(0)
        assert (await last).msg
        with pytest.raises(mqd.ResultLost):
            await call
        with pytest.raises(mqd.Closed):
            await q.post("a/b")

    asyncio.run(main())


def test_an_asyncio_client_outlives_its_loop(mqd_daemon):
    q = mqd.aio.Client()
    assert asyncio.run(q.post("a/b")).msg < asyncio.run(q.post("a/b")).msg
    asyncio.run(q.close())
