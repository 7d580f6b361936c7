"""carve's end of the gateway, and of the actors behind it."""

import asyncio
import contextlib
import itertools
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import IO, Any

from carve.errors import CarveError
from carve.tree.disk import remove
from carve.workers.background import detached
from carve.workers.ray import environment
from carve.workers.ray.frames import Reply, last_line, reader
from carve.workers.ray.watchdog import end_session
from carve.workers.wire import HostLost, pack

PACKAGE_ROOT = Path(__file__).parents[3]
_BOOT = "import sys; sys.path.append(sys.argv[1]); import carve.workers.ray.watchdog as k; k.main()"
# Ray's sockets lie deep inside its directory, and a socket's path has room for about 100 bytes.
_LONGEST_PARENT = 20
_LONGEST_CLOSE_SECONDS = 60
_STDERR_BYTES = 1000


class GatewayLost(HostLost):
    """The gateway has ended, and every actor with it."""


class Link:
    """The socket to the gateway. Every request is answered, with `GatewayLost` if need be."""

    def __init__(
        self, source: asyncio.StreamReader, sink: asyncio.StreamWriter, stderr: IO[bytes]
    ) -> None:
        self._sink, self._stderr = sink, stderr
        self._why_lost = "Ray's driver process ended"
        # Heartbeats queue behind chunks of a snapshot, so only a few of those travel at once.
        self.bulk = asyncio.Semaphore(3)
        self._numbers = itertools.count()
        self._answers: dict[int, asyncio.Future[Any]] = {}
        self._listening = detached(self._listen(source))

    def ask(self, verb: str, *arguments: object) -> asyncio.Future[Any]:
        """Have the gateway's `Driver` do something. Nobody has to wait for the answer."""
        answer = asyncio.get_running_loop().create_future()
        answer.add_done_callback(lambda done: done.cancelled() or done.exception())
        if self._listening.done() or self._sink.is_closing():
            answer.set_exception(GatewayLost(self._why_lost))
        else:
            number = next(self._numbers)
            self._answers[number] = answer
            self._sink.write(pack((number, verb, arguments)))
        return answer

    def new_number(self) -> int:
        return next(self._numbers)

    async def _listen(self, source: asyncio.StreamReader) -> None:
        frames = reader()
        errors = {Reply.LOST: HostLost, Reply.REFUSED: CarveError, Reply.CRASHED: RuntimeError}
        with contextlib.suppress(ConnectionError):
            while data := await source.read(1 << 18):
                frames.feed(data)
                for number, reply, value in frames:
                    if (answer := self._answers.pop(number)).done():
                        continue
                    if reply == Reply.VALUE:
                        answer.set_result(value)
                    else:
                        answer.set_exception(errors[reply](value))
        with self._stderr:
            self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - _STDERR_BYTES))
            if said := last_line(self._stderr.read().decode(errors="replace")):
                self._why_lost += f" after printing: {said}"
        for answer in self._answers.values():
            if not answer.done():
                answer.set_exception(GatewayLost(self._why_lost))


@contextlib.asynccontextmanager
async def open_link(scratch: Path, is_private: bool) -> AsyncIterator[Link]:
    """Start a gateway. It and its private Ray are gone afterwards, or once carve is."""
    parent = scratch.parent if len(os.fsencode(scratch.parent)) <= _LONGEST_PARENT else "/tmp"
    directory = Path(tempfile.mkdtemp(prefix="carve-ray-", dir=parent))
    env = environment.of_private_ray(directory) if is_private else environment.of_cluster_driver()
    ours, theirs = socket.socketpair()
    arguments = (PACKAGE_ROOT, theirs.fileno(), directory, "private" if is_private else "cluster")
    stderr = (directory / "stderr").open("a+b")
    with theirs:
        watchdog = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOT, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            pass_fds=[theirs.fileno()],
            cwd=directory if is_private else "/",  # Ray puts it first on its workers' sys.path.
            env=env,
            start_new_session=True,
        )
    sink = None
    try:
        source, sink = await asyncio.open_connection(sock=ours, limit=1 << 20)
        yield Link(source, sink, stderr)
    finally:
        with contextlib.suppress(OSError):
            ours.shutdown(socket.SHUT_RDWR)
        if sink:
            sink.transport.abort()
        else:
            ours.close()

        def end() -> None:
            watchdog.communicate(b"\n")
            if watchdog.returncode:
                end_session(watchdog.pid)
                remove(directory)

        await asyncio.to_thread(end)


class ActorHost:
    """A worker in an actor. Once it has died or fallen silent, every call fails at once."""

    def __init__(self, link: Link) -> None:
        self._link, self._number = link, link.new_number()
        self._calls: set[asyncio.Future[Any]] = set()
        self._lost: HostLost | None = None
        self._answers = 0
        self.fell_silent = False

    async def start(self, node: str | None, how: str, *arguments: object) -> None:
        starting = self._link.ask("spawn", self._number, node, how, arguments)
        self._calls.add(starting)
        await starting

    async def call(self, method: str, message: bytes) -> bytes:
        async with self._link.bulk if method == "receive" else contextlib.nullcontext():
            if self._lost:
                raise type(self._lost)(*self._lost.args)
            call = self._link.ask("call", self._number, method, message)
            self._calls.add(call)
            try:
                answer: bytes | str = await call
            except HostLost as lost:
                self.end(lost)
                raise
            finally:
                self._calls.discard(call)
        self._answers += 1
        if isinstance(answer, str):
            raise CarveError(answer)
        return answer

    async def watch(self, patience: int) -> HostLost:
        """Return when the actor is lost, or has said nothing for so many seconds.

        Ray takes over a minute to notice a partition. Seconds are counted one by one, so that
        time for which carve itself was stopped or busy is held against nobody.
        """
        silent, ping = 0, None
        while not self._lost:
            if not ping or ping.done():
                ping = detached(self.call("ping", b""))
            before = self._answers
            await asyncio.sleep(1)
            silent = silent + 1 if self._answers == before else 0
            if silent >= patience:
                self.fell_silent = True
                self.end(HostLost(f"it has not answered for {patience} s"))
        return self._lost

    def end(self, why: HostLost) -> None:
        if not self._lost:
            self._abandon(why)
            self._link.ask("kill", self._number)

    async def close(self, patience: float) -> None:
        """Let the worker end its commands and tidy up, for as long as it still answers."""
        if self._lost:
            return
        self._abandon(HostLost("its worker was closed"))
        closing = self._link.ask("call", self._number, "close", b"")
        with contextlib.suppress(HostLost, TimeoutError):
            async with asyncio.timeout(_LONGEST_CLOSE_SECONDS):
                while not (await asyncio.wait([closing], timeout=0.5))[0]:
                    ping = self._link.ask("call", self._number, "ping", b"")
                    await asyncio.wait_for(ping, patience)
        self._link.ask("kill", self._number)

    def _abandon(self, why: HostLost) -> None:
        self._lost = why
        for call in self._calls:
            if not call.done():
                call.set_exception(why)
