"""Clients and workers for mqd. mqd-protocol(7) says what each op and field means."""

from . import aio
from ._blocking import Client, Stream, connect
from ._fields import Duration, GroupSettings, PostFields, Raw, Selectors, Time
from ._messages import Job, Message, Posted
from ._worker import Worker
from .errors import (
    BadAddress, BadConfig, BadFd, BadJson, BadRequest, BatchFailed, CallTimeout, Closed, Denied,
    Error, Full, GiveUp, HoldLost, JobFailed, NoStore, NotFound, Quitting, Refused, ResultLost,
    Retry, Stale, StoreFailed, TooLarge, Unconfirmed, UnknownOp, Unreachable, UpgradeFailed,
)

__all__ = [
    "BadAddress", "BadConfig", "BadFd", "BadJson", "BadRequest", "BatchFailed", "CallTimeout",
    "Client", "Closed", "Denied", "Duration", "Error", "Full", "GiveUp", "GroupSettings",
    "HoldLost", "Job", "JobFailed", "Message", "NoStore", "NotFound", "PostFields", "Posted",
    "Quitting", "Raw", "Refused", "ResultLost", "Retry", "Selectors", "Stale", "StoreFailed",
    "Stream", "Time", "TooLarge", "Unconfirmed", "UnknownOp", "Unreachable", "UpgradeFailed",
    "Worker", "aio", "connect",
]
