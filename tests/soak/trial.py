"""What the trials share. Each has a daemon to itself, as it needs settings of its own."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from daemon import Daemon


class TrialDaemon(Daemon):
    def __init__(self, build: Path, folder: Path, config: str, stateful: bool = True) -> None:
        folder.mkdir()
        super().__init__(build, folder, stateful)
        (folder / "config").write_text(config)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Starts it for the block, which may restart it. After a failure it is killed."""
        await self.start()
        try:
            yield
            await self.stop()
        finally:
            if self.process.returncode is None:
                self.process.kill()
                await self.process.wait()
