"""What the package raises, and what a handler raises to steer its job."""

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._messages import Posted


class Error(Exception):
    """The base of all that can go wrong between a program and the daemon."""


class Unreachable(Error):
    """There is no connection, and the request was not sent."""


class Unconfirmed(Error):
    """The request was sent and no reply came, so it may or may not have been carried out."""


class Closed(Error):
    """The client or stream was closed, and the request was not sent."""


class HoldLost(Error):
    """A pause or barrier ended before its block did."""


class CallTimeout(Error, TimeoutError):
    """A call's time ran out. Its job was not withdrawn."""


class ResultLost(Error):
    """A call's job was accepted, and its result can no longer be had."""


class JobFailed(Error):
    """A call's job ended with an `outcome` other than "acked", such as "dead" or "expired"."""

    def __init__(self, msg: int, outcome: str, reason: str | None) -> None:
        super().__init__(msg, outcome, reason)
        self.msg = msg
        self.outcome = outcome
        self.reason = reason

    def __str__(self) -> str:
        why = f": {self.reason}" if self.reason else ""
        return f"job {self.msg} ended as {self.outcome}{why}"


class BatchFailed(Error):
    """Some posts of a batch failed. `results` has an entry for each body, in their order."""

    def __init__(self, results: "Sequence[Posted | Exception]") -> None:
        super().__init__(results)
        self.results = results

    def __str__(self) -> str:
        errors = [result for result in self.results if isinstance(result, Exception)]
        return f"{len(errors)} of {len(self.results)} posts failed, the first with: {errors[0]}"


class Refused(Error):
    """The daemon's error. A `code` that has no subclass yet is raised as this class."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"


class BadJson(Refused):
    """The line was not JSON."""


class BadRequest(Refused):
    """A field is missing, unknown, of the wrong type, out of range or in conflict."""


class UnknownOp(Refused):
    """This daemon has no such op."""


class BadAddress(Refused):
    """The address, pattern or looper's name is malformed."""


class BadFd(Refused):
    """A watch got no descriptor that can be polled."""


class TooLarge(Refused):
    """The request or one of its fields is over its size."""


class NotFound(Refused):
    """What the request names does not exist."""


class Full(Refused):
    """A limit is reached."""


class Quitting(Refused):
    """The looper is on its way out."""


class Denied(Refused):
    """The client lacks the right."""


class Stale(Refused):
    """A rearm named an old `seq`."""


class NoStore(Refused):
    """The daemon has no state directory."""


class StoreFailed(Refused):
    """The change is made, but not yet on disk."""


class BadConfig(Refused):
    """A reload found an error."""


class UpgradeFailed(Refused):
    """The daemon goes on with its old program."""


_BY_NAME = {kind.__name__: kind for kind in Refused.__subclasses__()}


def refusal(code: str, detail: str) -> Refused:
    return _BY_NAME.get(code.title().replace("_", ""), Refused)(code, detail)


class Retry(Exception):
    """Fails the attempt, with `delay` in the place of the group's backoff."""

    def __init__(self, delay: float | timedelta, reason: str = "Retry") -> None:
        super().__init__(delay, reason)
        self.delay = delay
        self.reason = reason


class GiveUp(Exception):
    """Fails the job for good: it is dead, whatever attempts were left."""

    def __init__(self, reason: str = "GiveUp") -> None:
        super().__init__(reason)
        self.reason = reason
