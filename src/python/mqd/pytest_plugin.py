"""pytest loads this by itself once the package is installed."""

from collections.abc import Iterator

import pytest

from .testing import Daemon


@pytest.fixture
def mqd_daemon() -> Iterator[Daemon]:
    """A private mqd with a manual clock, which $MQD_SOCKET names."""
    with Daemon() as daemon:
        yield daemon
