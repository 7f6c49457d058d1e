"""A private daemon for tests. Under pytest, the fixture `mqd_daemon` is one."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from ._blocking import Client, connect
from ._fields import Duration, seconds
from ._worker import Worker
from .errors import Unreachable

__all__ = ["Daemon"]


class Daemon:
    """The `mqd` in $PATH, with a state directory and the text `config` as its mqd.conf.

    During its `with` block $MQD_SOCKET names it, and its clock moves only by advance().
    """

    path: Path  # its socket
    client: Client
    process: subprocess.Popen[bytes]

    def __init__(self, config: str = "", *, manual_clock: bool = True) -> None:
        self._config = config
        self._options = ["--log-level", "error", *(["--clock", "manual"] if manual_clock else [])]
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="mqd.")))
            self.path = folder / "socket"
            (folder / "config").write_text(self._config)
            self.start()
            cleanup.callback(self.stop, signal.SIGKILL)
            cleanup.callback(_set_socket, os.environ.get("MQD_SOCKET"))
            _set_socket(str(self.path))
            self.client = cleanup.enter_context(Client(self.path))
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start(self) -> None:
        """Starts it again after stop(), on the same socket and state."""
        folder = self.path.parent
        files = [f"--config={folder}/config", f"--state-dir={folder}/state"]
        self.process = subprocess.Popen(["mqd", f"--socket={self.path}", *files, *self._options])
        while self.process.poll() is None:
            try:
                return connect(self.path).close()
            except Unreachable:
                time.sleep(0.002)
        raise RuntimeError(f"mqd did not start: it ended with status {self.process.returncode}")

    def stop(self, number: int = signal.SIGTERM) -> None:
        self.process.send_signal(number)
        self.process.wait()

    def work(self, worker: Worker) -> None:
        """Runs `worker` for as long as the daemon's block."""
        self._cleanup.enter_context(worker.running(self.path))
        self._cleanup.callback(worker.stop, cancel=True)

    def settle(self, timeout: Duration = 10) -> None:
        """Waits until workers have done all that is due, and all that this led to."""
        deadline = time.monotonic() + seconds(timeout)
        before = None
        while time.monotonic() < deadline:
            self.client.request("sync")
            loopers = self.client.request("stats")["loopers"]
            if any(looper["leased"] for looper in loopers):
                time.sleep(0.001)
            elif loopers == before:
                return
            before = loopers
        raise TimeoutError(f"jobs are still running after {seconds(timeout):g} s")

    def advance(self, duration: Duration) -> None:
        """Moves the clock in one jump, and settles before and after."""
        self.settle()  # or the running jobs' leases would run out
        self.client.request("clock", advance=duration)
        self.settle()


def _set_socket(path: str | None) -> None:
    if path is None:
        os.environ.pop("MQD_SOCKET", None)
    else:
        os.environ["MQD_SOCKET"] = path
