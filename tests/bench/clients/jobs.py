"""jobs.py mqd|redis SOCKET DURABLE MS CONCURRENCY...: prints jobs a second for each concurrency.

RQ gets what suits it best: batches, workers that do not fork for each job, no log and no results.
"""

import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

BODY = "x" * 98

system, path = sys.argv[1:3]
durable, duration_ms, *concurrencies = map(int, sys.argv[3:])
# A batch takes RQ as long as a turn does unless it is small, and a larger one gains it nothing.
batch = 1000 if system == "mqd" else 100
handled = multiprocessing.RawValue("q")
counting = multiprocessing.Lock()
batches_done = multiprocessing.Semaphore(0)


def handle(_: object) -> None:
    with counting:
        handled.value += 1
        last = handled.value % batch == 0
    if last:  # only now, as this worker may be killed at once
        batches_done.release()


@contextmanager
def with_mqd(concurrency: int) -> Iterator[Callable[[], object]]:
    import mqd

    worker = mqd.Worker(path)
    worker.job("bench/job", concurrency=concurrency)(lambda job: handle(job.body))
    with mqd.connect(path) as q, worker.running():
        yield lambda: q.post_many("bench/job", [BODY] * batch, durable=bool(durable))


@contextmanager
def with_rq(concurrency: int) -> Iterator[Callable[[], object]]:
    from redis import Redis
    from rq import Queue, SimpleWorker

    redis = Redis(unix_socket_path=path)
    queue = Queue(f"bench{time.monotonic_ns()}", connection=redis)

    def work() -> None:
        SimpleWorker([queue], connection=redis).work(logging_level="ERROR")

    workers = [multiprocessing.Process(target=work, daemon=True) for _ in range(concurrency)]
    for worker in workers:
        worker.start()
    try:
        while redis.info("clients")["blocked_clients"] < concurrency:
            if not all(worker.is_alive() for worker in workers):
                sys.exit("a worker has died")
            time.sleep(0.01)
        job = Queue.prepare_data("__main__.handle", [BODY], result_ttl=0)
        yield lambda: queue.enqueue_many([job] * batch)
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def await_batch() -> None:
    if not batches_done.acquire(timeout=60):
        sys.exit("jobs have gone missing")


for concurrency in concurrencies:
    with (with_mqd if system == "mqd" else with_rq)(concurrency) as post_batch:
        start, before = time.monotonic(), handled.value
        post_batch()
        while time.monotonic() - start < duration_ms / 1000:
            post_batch()  # one ahead, so that the workers never run dry
            await_batch()
        await_batch()
        print((handled.value - before) / (time.monotonic() - start), flush=True)
