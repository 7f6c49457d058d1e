"""The fields of requests: their types, and their way from Python's values to a line."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NoReturn, TypedDict

Duration = float | timedelta  # a number is seconds
Time = float | datetime  # a number is as from time.time()
Fields = dict[str, Any]

EPOCH = datetime.fromtimestamp(0, UTC)
_DURATIONS = frozenset(
    "advance backoff delay every history lease_time max_backoff max_delay per timeout ttl unique"
    .split()
)
_TIMES = frozenset("at set since until".split())
_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class PostFields(TypedDict, total=False):
    delay: Duration | None
    at: Time | None
    front: bool
    async_: bool
    what: int
    tag: str | None
    ttl: Duration | None
    volatile: bool
    durable: bool
    priority: int
    key: str | None
    if_pending: Literal["replace", "keep", "update", "declare"]
    max_delay: Duration | None
    exclusive: bool
    unique: Duration | None
    after_tag: str | None
    every: Duration | None
    cron: str | None
    tz: str | None
    retain: bool
    on_close: Literal["post", "remove"]


class Selectors(TypedDict, total=False):
    msg: int
    what: int
    tag: str
    key: str
    all: bool


class GroupSettings(TypedDict, total=False):
    max_attempts: int
    backoff: Duration
    max_backoff: Duration
    jitter: float
    max_in_flight: int
    max_per_topic: int
    rate: int
    per: Duration


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


class Raw:
    """JSON text, to be sent as a whole body or result without being encoded again."""

    def __init__(self, text: str) -> None:
        json.loads(text, parse_int=str, parse_constant=_refuse_constant)
        self.text = text.replace("\n", " ")


def seconds(duration: Duration) -> float:
    return duration.total_seconds() if isinstance(duration, timedelta) else duration


def _milliseconds(name: str, value: object) -> float:
    if isinstance(value, datetime) and name in _TIMES:
        if value.utcoffset() is None:
            raise ValueError(f"{name} has no time zone: give it a tzinfo, or call astimezone()")
        value -= EPOCH
    elif isinstance(value, timedelta) and name in _DURATIONS:
        pass
    elif isinstance(value, int | float) and not isinstance(value, bool):
        return round(value * 1000, 6)
    else:
        kind = "datetime" if name in _TIMES else "timedelta"
        raise TypeError(f"{name} must be seconds or a {kind}, not {type(value).__name__}")
    return value / timedelta(milliseconds=1)


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # which is JSON's escape for a lone surrogate


def opening(op: str, fields: Mapping[str, object]) -> bytes:
    """A request without its closing brace."""
    request: Fields = {"op": op}
    for name, value in fields.items():
        if value is not None and (name in _DURATIONS or name in _TIMES):
            value = _milliseconds(name, value)
        request[name.removesuffix("_")] = value
    return _utf8(_to_json(request)[:-1])


def payload(value: object) -> bytes:
    if value is None:
        return b"null"
    return _utf8(value.text if isinstance(value, Raw) else _to_json(value))


def encode(op: str, fields: Mapping[str, object]) -> bytes:
    rest = dict(fields)
    last = [
        b',"%b":%b' % (name.encode(), payload(rest.pop(name)))
        for name in ("body", "result")
        if name in rest
    ]
    return b"".join([opening(op, rest), *last, b"}\n"])
