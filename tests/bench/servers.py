"""How each system is set up. Each listens on a socket in its private folder, or on loopback."""

import getpass
import os
import shutil
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

CLIENTS_MAX = 16384
# Each peer's program, by name or by path. Valkey takes part only once it is given one.
PROGRAMS = {
    "nats": "nats-server",
    "redis": "redis-server",
    "valkey": "",
    "mosquitto": "mosquitto",
    "beanstalkd": "beanstalkd",
}


class BenchError(Exception):
    """A trial could not give a figure."""


@dataclass(frozen=True)
class Setup:
    build: Path
    folder: Path
    durable: bool  # state is kept in the folder, and synced before a post is confirmed
    lean: bool  # memory is being measured, so none is traded for speed
    settings: Sequence[str] = ()  # more lines for mqd's configuration

    @property
    def socket(self) -> str:
        return str(self.folder / "socket")

    def config(self, *lines: str) -> str:
        path = self.folder / "config"
        path.write_text("".join(f"{line}\n" for line in lines))
        return str(path)


@dataclass(frozen=True)
class Launch:
    protocol: str  # the load generator's name for it
    address: str  # a socket's path, or a TCP port
    command: list[str]


def installed(program: str) -> str:
    program = PROGRAMS.get(program, program)
    path = shutil.which(program, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin")
    if not path:
        raise BenchError(f"{program} is missing: install the Debian package of that name")
    return path


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def mqd(setup: Setup) -> Launch:
    # Only limits are raised: the largest workloads are past the defaults.
    config = setup.config(
        "[daemon]",
        f"max_clients_per_user = {CLIENTS_MAX}",
        "max_messages = 20000000",
        "max_bytes = 8G",
        "max_memory = 8G",
        "max_memory_per_user = 8G",
        *setup.settings,
    )
    command = [str(setup.build / "mqd"), "--socket", setup.socket, "--config", config]
    state = ["--state-dir", str(setup.folder / "state")] if setup.durable else []
    return Launch("mqd", setup.socket, command + state)


def relay(setup: Setup) -> Launch:
    return Launch("floor", setup.socket, [str(setup.build / "bench/floor"), "relay", setup.socket])


def timerfd(setup: Setup) -> Launch:
    return Launch("floor", setup.socket, [str(setup.build / "bench/floor"), "timer", setup.socket])


def nats(setup: Setup) -> Launch:
    port = free_port()
    command = [installed("nats"), "--addr", "127.0.0.1", "--port", port]
    # On one core, Go's collector competes with the server: running it less often helps.
    return Launch("nats", port, command if setup.lean else ["env", "GOGC=800", *command])


def jetstream(setup: Setup) -> Launch:
    core = nats(setup)
    return Launch("nats", core.address, [*core.command, "-js", "--store_dir", str(setup.folder)])


def redis(setup: Setup, program: str = "redis") -> Launch:
    config = setup.config(
        "port 0",
        f'unixsocket "{setup.socket}"',
        f'dir "{setup.folder}"',
        f"maxclients {CLIENTS_MAX}",
        'save ""',
        f"appendonly {'yes' if setup.durable else 'no'}",
        "appendfsync always",
        "auto-aof-rewrite-percentage 0",
    )
    return Launch("redis", setup.socket, [installed(program), config])


def valkey(setup: Setup) -> Launch:
    return redis(setup, "valkey")


def mosquitto(setup: Setup) -> Launch:
    config = setup.config(
        f"listener 0 {setup.socket}",
        f"user {getpass.getuser()}",
        "allow_anonymous true",
        "connection_messages false",
        "sys_interval 0",
        "max_inflight_messages 256",
        "max_queued_messages 1000000",
    )
    return Launch("mqtt", setup.socket, [installed("mosquitto"), "-c", config])


def beanstalkd(setup: Setup) -> Launch:
    command = [installed("beanstalkd"), "-l", f"unix:{setup.socket}", "-z", "1048576"]
    log = ["-b", str(setup.folder), "-f", "0"] if setup.durable else []
    return Launch("beanstalk", setup.socket, command + log)


SYSTEMS: dict[str, Callable[[Setup], Launch]] = {
    system.__name__: system
    for system in (mqd, nats, jetstream, redis, valkey, mosquitto, beanstalkd, relay, timerfd)
}
