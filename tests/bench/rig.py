"""Runs servers and the load generator, each on its own core."""

from __future__ import annotations

import json
import os
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from signal import SIGTERM

from model import Sample
from servers import SYSTEMS, BenchError, Launch, Setup

TIMEOUT_S = 300


@dataclass(frozen=True)
class Rig:
    build: Path
    scratch: Path
    server_cpu: int
    load_cpu: int
    size: float  # scales every count and duration
    wrap: Sequence[str]  # a command that runs mqd

    def scaled(self, amount: int) -> int:
        return max(1, round(amount * self.size))

    @contextmanager
    def server(
        self, system: str, durable: bool = False, lean: bool = False, settings: Sequence[str] = ()
    ) -> Iterator[Server]:
        """Starts `system` in a new folder, and afterwards stops it and removes the folder."""
        with tempfile.TemporaryDirectory(prefix="mqd-bench.", dir=self.scratch) as folder:
            launch = SYSTEMS[system](Setup(self.build, Path(folder), durable, lean, settings))
            server = Server(self, launch, Path(folder), self.wrap if system == "mqd" else [])
            try:
                server.start()
                yield server
            except BenchError as error:
                raise BenchError(f"{error}\n{server.log.read_text()[-1000:]}".strip()) from None
            finally:
                server.stop()


@contextmanager
def pinned(cpu: int) -> Iterator[None]:
    """Processes started in this block stay on `cpu`."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {cpu})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


class Figures(dict[str, int]):
    """What the load generator printed."""

    def sample(self, value: float) -> Sample:
        return Sample(
            value,
            cpu_ns=self["server_ns"] / self["messages"],
            server_busy=self["server_ns"] / self["wall_ns"],
            load_busy=self["load_ns"] / self["wall_ns"],
        )

    def rate(self) -> Sample:
        return self.sample(self["messages"] * 1e9 / self["wall_ns"])

    def growth(self, count: int) -> Sample:
        """The resident memory that each of `count` things added."""
        return Sample((self["rss_after"] - self["rss_before"]) / count)


class Server:
    def __init__(self, rig: Rig, launch: Launch, folder: Path, wrap: Sequence[str]) -> None:
        self.rig = rig
        self.launch = launch
        self.folder = folder
        self.log = folder / "log"
        self.wrap = wrap
        self.process: subprocess.Popen[bytes] | None = None
        self.pid = 0  # the server's own, which a wrapper's is not
        self.started_ns = 0

    def connect(self) -> socket.socket:
        address = self.launch.address
        local = not address.isdigit()
        link = socket.socket(socket.AF_UNIX if local else socket.AF_INET)
        try:
            link.connect(address if local else ("127.0.0.1", int(address)))
        except OSError:
            link.close()
            raise
        return link

    def start(self) -> None:
        """Returns once the server accepts connections."""
        with self.log.open("a") as log, pinned(self.rig.server_cpu):
            output = None if self.wrap else log  # a wrapper's findings are for the user
            self.started_ns = time.monotonic_ns()
            self.process = subprocess.Popen(
                [*self.wrap, *self.launch.command], stdout=output, stderr=output
            )
        self.pid = self.process.pid
        while self.process.poll() is None:
            with suppress(FileNotFoundError, ConnectionRefusedError), self.connect() as link:
                if self.wrap:
                    peer = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
                    self.pid = struct.unpack("iII", peer)[0]
                return
            if time.monotonic_ns() - self.started_ns > TIMEOUT_S * 1e9:
                break
            time.sleep(0.001)
        raise BenchError("the server did not start")

    def stop(self) -> None:
        if not self.process or self.process.poll() is not None:
            return
        with suppress(ProcessLookupError):
            os.kill(self.pid, SIGTERM)
        try:
            self.process.wait(TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
            raise BenchError("the server did not stop") from None

    def load(self, scenario: str, same_core: bool = False, /, **settings: int) -> Figures:
        """Runs a scenario of the generator; load/load.h describes the settings."""
        program = str(self.rig.build / "bench/load")
        command = [program, scenario, self.launch.protocol, self.launch.address, f"pid={self.pid}"]
        command += [f"{name}={value:d}" for name, value in settings.items()]
        try:
            with pinned(self.rig.server_cpu if same_core else self.rig.load_cpu):
                done = subprocess.run(command, capture_output=True, timeout=TIMEOUT_S, check=False)
        except subprocess.TimeoutExpired:
            raise BenchError(f"`{scenario}` did not end in {TIMEOUT_S} s") from None
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip()
            raise BenchError(cause or f"`{scenario}` ended with status {done.returncode}")
        return Figures(json.loads(done.stdout))
