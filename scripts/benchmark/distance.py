"""Copies through a proxy that delays every byte, as the way between two data centres does."""

import asyncio
import multiprocessing
import socket
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from .case import Case
from .measure import Cost, typical

ROUND_TRIP = 0.020
TARGET = 0.8
COLUMNS = ["Job", "Shape", "Wall s", "With 20 ms more", "Speed kept", "Peak MiB"]


class End(asyncio.Protocol):
    """Passes what it receives to the other end, in order and after the delay."""

    def __init__(self, delay: float) -> None:
        self.delay, self.loop = delay, asyncio.get_running_loop()
        self.held: deque[bytes] = deque()
        self.other: asyncio.Transport

    def data_received(self, data: bytes) -> None:
        self.held.append(data)
        self.loop.call_later(self.delay, lambda: self.other.write(self.held.popleft()))

    def connection_lost(self, _: Exception | None) -> None:
        self.loop.call_later(self.delay + 0.001, self.other.close)


async def forward(listener: socket.socket, port: int, delay: float) -> None:
    loop = asyncio.get_running_loop()

    async def join(client: socket.socket) -> None:
        # TCP's handshake takes a round trip too.
        await asyncio.sleep(2 * delay)
        near, far = End(delay), End(delay)
        near.other, _ = await loop.create_connection(lambda: far, "127.0.0.1", port)
        far.other, _ = await loop.connect_accepted_socket(lambda: near, client)

    listener.setblocking(False)
    async with asyncio.TaskGroup() as connections:
        while True:
            connections.create_task(join((await loop.sock_accept(listener))[0]))


def serve(listeners: dict[int, socket.socket], delay: float) -> None:
    async def all_ports() -> None:
        await asyncio.gather(*(forward(listener, port, delay) for port, listener in listeners.items()))

    asyncio.run(all_ports())


@contextmanager
def proxy(ports: Iterable[int], round_trip: float) -> Iterator[dict[int, int]]:
    """Gives its own port for each of these."""
    listeners = {port: socket.create_server(("127.0.0.1", 0)) for port in ports}
    process = multiprocessing.get_context("fork").Process(target=serve, args=(listeners, round_trip / 2))
    process.start()
    try:
        yield {port: listener.getsockname()[1] for port, listener in listeners.items()}
    finally:
        process.kill()
        process.join()
        for listener in listeners.values():
            listener.close()


def resolving(ports: Mapping[int, int]) -> str:
    """The option that leads hferry through a proxy."""
    hosts = ("127.0.0.1", "localhost")
    return "--resolve=" + ",".join(f"{host}:{port}=127.0.0.1:{ours}" for port, ours in ports.items() for host in hosts)


def compare(case: Case, shape: str, repeat: int, *options: str) -> list[str]:
    """Both runs go through the proxy, so that its own cost falls on both. Source and target are both far away."""
    costs: dict[float, list[Cost]] = {0: [], ROUND_TRIP: []}
    for _ in range(repeat):
        for round_trip, runs in costs.items():
            case.prepare()
            with proxy(case.server.ports, round_trip) as ports:
                runs.append(case.hferry("copy", case.source, case.fresh_target(), resolving(ports), *options))
            print(f"{case.source}: {round_trip * 1000:.0f} ms away: {runs[-1]}", file=sys.stderr)
            if case.bench.check:
                case.check_target()
    case.clear()
    near, far = map(typical, costs.values())
    kept = f"{near.wall / far.wall:.0%} ({'meets' if near.wall / far.wall >= TARGET else '**misses**'} {TARGET:.0%})"
    return [" ".join(["copy", *options]), shape, f"{near.wall:.2f}", f"{far.wall:.2f}", kept, f"{far.peak_mib:.0f}"]
