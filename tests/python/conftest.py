import gc
import logging
import threading
import time

import pytest


@pytest.fixture(autouse=True)
def nothing_is_left_unhandled(caplog):
    """asyncio logs a failed callback, and a task or future whose error nobody took."""
    yield
    gc.collect(1)
    records = [*caplog.get_records("call"), *caplog.records]
    assert not [r for r in records if r.name == "asyncio" and r.levelno >= logging.ERROR]


@pytest.fixture
def q(mqd_daemon):
    return mqd_daemon.client


@pytest.fixture
def gate():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.002)

    return wait
