"""Days of the shop's life, in milliseconds. Run it with `pytest`."""

import io
import json
from datetime import timedelta

import pytest
import shop

from mqd.testing import Daemon

Mails = list[tuple[str, str]]


@pytest.fixture
def mails(mqd_daemon: Daemon, monkeypatch: pytest.MonkeyPatch) -> Mails:
    sent: Mails = []
    monkeypatch.setattr(shop, "deliver", lambda to, text: sent.append((to, text)))
    mqd_daemon.work(shop.worker)
    return sent


def visit(path: str, **form: object) -> object:
    body = json.dumps(form).encode()
    request = {"PATH_INFO": path, "CONTENT_LENGTH": len(body), "wsgi.input": io.BytesIO(body)}
    return json.loads(b"".join(shop.web(request, lambda *_: print)))


def test_a_cart_is_priced_by_the_worker(mails: Mails) -> None:
    assert visit("/cart", user="ann", items=["tea", "pot"]) == {"total": 29}
    assert "we have no cake" in str(visit("/cart", user="ann", items=["cake"]))


def test_the_reminder_comes_a_day_after_the_last_change(mqd_daemon: Daemon, mails: Mails) -> None:
    for _ in range(2):
        visit("/cart", user="ann", items=["tea"])
        mqd_daemon.advance(timedelta(hours=23))
    assert mails == []
    mqd_daemon.advance(timedelta(hours=1))
    assert mails == [("ann", "Your cart is waiting")]


def test_an_order_is_confirmed_once_and_ends_the_reminder(mqd_daemon: Daemon, mails: Mails) -> None:
    visit("/cart", user="ann", items=["tea"])
    assert visit("/order", user="ann", order="A1") == {"new": True}
    assert visit("/order", user="ann", order="A1") == {"new": False}
    mqd_daemon.advance(timedelta(days=2))
    assert mails == [("ann", "Thank you for order A1")]


def test_a_mail_outlasts_an_outage(mqd_daemon: Daemon, mails: Mails) -> None:
    def refuse(to: str, text: str) -> None:
        raise ConnectionRefusedError

    with pytest.MonkeyPatch.context() as outage:
        outage.setattr(shop, "deliver", refuse)
        visit("/order", user="ann", order="A1")
        mqd_daemon.settle()
    assert mails == []
    mqd_daemon.advance(timedelta(minutes=1))
    assert mails == [("ann", "Thank you for order A1")]


def test_the_owner_gets_one_report_a_day(mqd_daemon: Daemon, mails: Mails) -> None:
    for _ in range(2):
        shop.declare_schedules()
        mqd_daemon.advance(timedelta(days=1))
    assert mails == [("owner", "0 jobs have failed")] * 2
