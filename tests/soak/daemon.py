"""The daemon under test, and what the kernel says that it uses."""

import asyncio
import os
import re
import signal
from pathlib import Path

# No step takes nearly this long, even on a busy machine.
PATIENCE_S = 120

CONFIG = f"""
[daemon]
max_clients_per_user = 16384
max_backlog = 1M
stop_grace = {PATIENCE_S // 2}s

[group jobs/** workers]
max_attempts = 1000
backoff = 10ms
max_backoff = 50ms
"""


class Fault(Exception):
    """The daemon broke a promise."""


class Daemon:
    process: asyncio.subprocess.Process

    def __init__(self, build: Path, folder: Path, stateful: bool) -> None:
        self.build = build
        self.folder = folder
        self.stateful = stateful
        self.socket = folder / "socket"
        self.up = asyncio.Event()
        self.stops = 0  # counted as they begin, crashes included
        self.crashes = 0
        self.arguments: list[str] = []
        self.environment = dict(os.environ)
        self.configure("")

    def configure(self, more: str) -> None:
        (self.folder / "config.new").write_text(CONFIG + more)
        (self.folder / "config.new").replace(self.folder / "config")

    async def start(self) -> None:
        arguments: list[str | Path] = ["--socket", self.socket, "--config", self.folder / "config"]
        arguments += ["--state-dir", self.folder / "state"] if self.stateful else []
        with (self.folder / "log").open("a") as log:
            self.process = await asyncio.create_subprocess_exec(
                self.build / "mqd",
                *arguments,
                *self.arguments,
                stderr=log,
                env=self.environment,
                start_new_session=True,
            )
        async with asyncio.timeout(PATIENCE_S):
            while not await self.answers():
                self.check_running()
                await asyncio.sleep(0.02)
        self.up.set()

    async def answers(self) -> bool:
        try:
            _, writer = await asyncio.open_unix_connection(self.socket)
        except (FileNotFoundError, ConnectionRefusedError):
            return False
        writer.close()
        return True

    def check_running(self) -> None:
        if self.process.returncode is not None:
            raise Fault(f"the daemon ended by itself, with status {self.process.returncode}")

    async def stop(self, crash: bool = False) -> None:
        self.check_running()
        self.up.clear()
        self.stops += 1
        self.crashes += crash
        self.process.send_signal(signal.SIGKILL if crash else signal.SIGTERM)
        status = await asyncio.wait_for(self.process.wait(), PATIENCE_S)
        if status != (-signal.SIGKILL if crash else 0):
            raise Fault(f"the daemon stopped with status {status}")

    def rss_mib(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def disk_mib(self) -> float:
        return sum(file.stat().st_size for file in self.folder.glob("state/*")) / 2**20
