"""The trials, by the names that --only takes."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from random import Random

from boots import boots_without_a_clock
from limits import small_max_memory
from mixed import everything_at_once
from stops import lone_slow_subscriber, stalled_beside_a_group

# Takes the build, a folder to make, and when to end. Returns what it did, or raises a Fault.
Trial = Callable[[Path, Path, Random, float], Awaitable[str]]

TRIALS: dict[str, Trial] = {
    "stalled": stalled_beside_a_group,
    "slow": lone_slow_subscriber,
    "boots": boots_without_a_clock,
    "limits": small_max_memory,
    "mixed": everything_at_once,
}
