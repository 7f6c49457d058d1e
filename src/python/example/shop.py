"""A shop that mails its customers. `shop.py web PORT` takes their requests, and `shop.py work`
does the jobs."""

import json
import sys
from collections.abc import Iterable
from datetime import timedelta
from wsgiref.simple_server import make_server
from wsgiref.types import StartResponse, WSGIEnvironment

import mqd

PRICES = {"tea": 4, "pot": 25}

q = mqd.Client()  # connects at its first use, in each process
worker = mqd.Worker()


def fill_cart(user: str, items: list[str]) -> object:
    total = q.call("shop/price", items, timeout=5)
    # Each change replaces the reminder, so it comes a day after the last one.
    q.post("shop/remind", user, key=user, delay=timedelta(days=1), durable=True)
    return {"total": total}


def place_order(user: str, order: str) -> object:
    q.remove("shop/remind", key=user)
    # A second click, or a second try after a lost connection, sends no second mail.
    mail = {"to": user, "text": f"Thank you for order {order}"}
    posted = q.post("shop/mail", mail, key=order, unique=timedelta(hours=1), durable=True)
    return {"new": not posted.existed}


def web(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
    status = "200 OK"
    try:
        form = json.loads(request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0)))
        if request["PATH_INFO"] == "/order":
            answer = place_order(form["user"], form["order"])
        else:
            answer = fill_cart(form["user"], form["items"])
    except (ValueError, LookupError, TypeError, mqd.JobFailed, mqd.BadRequest) as error:
        status, answer = "400 Bad Request", {"error": str(error)}
    except mqd.Error as error:
        status, answer = "503 Service Unavailable", {"error": str(error)}
    respond(status, [("Content-Type", "application/json")])
    return [json.dumps(answer).encode()]


def deliver(to: str, text: str) -> None:
    """Stands for a mail server, which may be down."""
    print(f"to {to}: {text}", flush=True)


@worker.job("shop/mail", concurrency=8, max_attempts=5, backoff=timedelta(minutes=1))
def mail(job: mqd.Job) -> None:
    deliver(job.body["to"], job.body["text"])


@worker.job("shop/price", concurrency=100)
async def price(job: mqd.Job) -> int:
    if unknown := [item for item in job.body if item not in PRICES]:
        raise mqd.GiveUp(f"we have no {unknown[0]}")
    return sum(PRICES[item] for item in job.body)


@worker.job("shop/remind")
def remind(job: mqd.Job) -> None:
    q.post("shop/mail", {"to": job.body, "text": "Your cart is waiting"}, durable=True)


@worker.job("shop/report")
def report(job: mqd.Job) -> None:
    q.post("shop/mail", {"to": "owner", "text": f"{q.status('shop')['dead']} jobs have failed"})


def declare_schedules() -> None:
    q.post("shop/report", key="daily", cron="0 7 * * *", tz="UTC")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["web", port]:
            make_server("127.0.0.1", int(port), web).serve_forever()
        case ["work"]:
            declare_schedules()
            worker.run()
        case _:
            sys.exit(__doc__)
