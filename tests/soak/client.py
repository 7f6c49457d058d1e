"""Connections that may end with a restart, and for no other reason."""

import asyncio
import json
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from daemon import PATIENCE_S, Daemon, Fault

Line = dict[str, Any]


def encode(op: str, **fields: object) -> bytes:
    return json.dumps({"op": op, **fields}).encode() + b"\n"


async def dial(daemon: Daemon) -> socket.socket:
    """Unlike asyncio's own connect, this waits when the listener's queue is full."""
    link = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
    try:
        while True:
            try:
                link.connect(str(daemon.socket))
                return link
            except BlockingIOError:
                await asyncio.sleep(0.01)
    except BaseException:
        link.close()
        raise


class Client:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader = reader
        self.writer = writer

    def send(self, op: str, **fields: object) -> None:
        if self.writer.is_closing():
            raise ConnectionResetError("the daemon closed the connection")
        self.writer.write(encode(op, **fields))

    async def receive(self) -> Line:
        """The next line, whatever it says."""
        text = await self.reader.readline()
        if not text.endswith(b"\n") or text.startswith(b'{"event":"shutdown"'):
            raise ConnectionResetError("the daemon closed the connection")
        line: Line = json.loads(text)
        return line

    async def read(self) -> Line:
        """The next line, which must be no refusal."""
        line = await self.receive()
        if line.get("ok") is False:
            raise Fault(f"a request was refused: {line}")
        return line

    async def call(self, op: str, **fields: object) -> Line:
        self.send(op, **fields)
        async with asyncio.timeout(PATIENCE_S):
            return await self.read()


@asynccontextmanager
async def until_restart(daemon: Daemon) -> AsyncIterator[None]:
    """Starts the block while the daemon is up, and leaves it quietly if a restart cuts it off."""
    while not daemon.up.is_set():
        await daemon.up.wait()
    stops = daemon.stops
    try:
        yield
    except (ConnectionError, FileNotFoundError) as error:
        if daemon.stops == stops:
            raise Fault(f"a connection was lost with no restart: {error}") from error


@asynccontextmanager
async def connect(daemon: Daemon, longest_line: int = 2**16) -> AsyncIterator[Client]:
    """The connection ends abruptly, as a killed process's does."""
    reader, writer = await asyncio.open_unix_connection(sock=await dial(daemon), limit=longest_line)
    try:
        yield Client(reader, writer)
    finally:
        writer.transport.abort()


async def insist(daemon: Daemon, op: str, **fields: object) -> Line:
    """Makes a request on a connection of its own, again after each restart that cuts it off."""
    while True:
        async with until_restart(daemon), connect(daemon, longest_line=2**24) as client:
            return await client.call(op, **fields)
