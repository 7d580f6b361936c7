"""The small process between a worker and a slot's commands.

It ends everything that it started when its pipe to the worker closes, however the worker died.
Output is judged here too, so that a flood or a slow regex never touches the worker.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from carve.oracle.observation import Ending, Observation
from carve.workers.node.kernel import Confinement, Namespaces, renew_network
from carve.workers.node.process import Order, Runner

_BOOT = (
    "import sys; sys.path.append(sys.argv[1]); import carve.workers.node.supervisor as s; s.serve()"
)
_LEAVE = "leave"
_early: list[subprocess.Popen[bytes]] = []


class CannotConfine(OSError):
    """The kernel refused a confinement, and no command was run."""


def _send(descriptor: int, message: object) -> None:
    data = pickle.dumps(message)
    view = memoryview(len(data).to_bytes(8) + data)
    while view:
        view = view[os.write(descriptor, view) :]


def _receive(descriptor: int) -> Any:
    """Unbuffered, since a readable pipe is how a running command learns that it must stop."""

    def read(count: int) -> bytearray:
        data = bytearray()
        while len(data) < count:
            if not (chunk := os.read(descriptor, min(count - len(data), 1 << 20))):
                raise EOFError
            data += chunk
        return data

    return pickle.loads(read(int.from_bytes(read(8))))


def serve() -> None:
    # Ray kills an actor's direct children without warning, which would leave theirs behind.
    if os.fork():
        os._exit(0)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    _serve(None)


def _serve(confinement: Confinement | None) -> bool:
    """Run commands, and say whether that ended because this process was asked to leave."""
    runner = Runner()
    try:
        with contextlib.suppress(EOFError, BrokenPipeError):
            while (message := _receive(0)) != _LEAVE:
                if isinstance(message, Order):
                    refusal = runner.start(message)
                    _send(1, runner.group)
                    seen = refusal or runner.finish(message, stop=0)
                    if isinstance(confinement, Namespaces) and confinement.own_network:
                        seen = replace(seen, missed_network=renew_network())
                    _send(1, seen)
                elif message:  # None is a cancellation, and one that is read here came too late.
                    if not _serve_confined(message):
                        return False
                    _send(1, None)
            return True
        return False
    finally:
        runner.end_all()


def _serve_confined(confinement: Confinement) -> bool:
    """A child serves in this one's place. It stays for many commands, which then cost no more."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    has_left = False
    try:
        try:
            confinement.enter()
        except OSError as error:
            _send(1, (error.errno, error.strerror))
            has_left = True
        else:
            _send(1, os.getpid())
            has_left = _serve(confinement)
    finally:
        os._exit(not has_left)


def _spawn() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _BOOT, str(Path(__file__).parents[3])],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )


def boot_early() -> None:
    """Let the first supervisor boot while the caller imports. Unused, it ends with this process."""
    _early.append(_spawn())


class Supervisor:
    """The worker's end. One thread runs commands, and any thread may cancel."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._cancelled = self._shielded = False
        self._confinement: Confinement | None = None
        self._confined_pid = 0

    def start(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            try:
                self._process = _early.pop()
            except IndexError:
                self._process = _spawn()
        return self._process

    def confine(self, confinement: Confinement | None) -> None:
        """Have further commands run under this. What earlier ones left running is ended."""
        if confinement == self._confinement:
            return
        if self._confinement:
            try:
                self._ask(_LEAVE)
            except (EOFError, BrokenPipeError):
                self.close()
            self._confinement = None
        if confinement:
            if isinstance(answer := self._ask(confinement), tuple):
                self._ask(None)  # Its answer comes once the child has ended.
                raise CannotConfine(*answer)
            self._confinement, self._confined_pid = confinement, answer

    @property
    def confined_root(self) -> str | None:
        """A path under which the machine looks as it does to commands, if it looks otherwise."""
        is_apart = isinstance(self._confinement, Namespaces)
        return f"/proc/{self._confined_pid}/root" if is_apart else None

    def _ask(self, message: object) -> Any:
        with self._lock:
            process = self.start()
            assert process.stdin and process.stdout
            _send(process.stdin.fileno(), message)
        return _receive(process.stdout.fileno())

    def run(self, order: Order, confinement: Confinement | None = None) -> Observation:
        group = None
        try:
            self.confine(confinement)
            with self._lock:
                if self._cancelled and not self._shielded:
                    return Observation(Ending.CANCELLED)
                process = self.start()
                assert process.stdin and process.stdout
                _send(process.stdin.fileno(), order)
            group = _receive(process.stdout.fileno())
            process.poll()
            observation: Observation = _receive(process.stdout.fileno())
        except (EOFError, BrokenPipeError):
            if group:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, signal.SIGKILL)
            self.close()
            return Observation(Ending.LOST, problem="the slot's supervisor process was killed")
        return observation

    def cancel(self) -> None:
        """Stop the running command, and refuse further ones until `resume`."""
        with self._lock, contextlib.suppress(BrokenPipeError):
            self._cancelled = True
            if self._process and self._process.stdin and not self._shielded:
                _send(self._process.stdin.fileno(), None)

    def resume(self) -> None:
        self._cancelled = False

    @contextlib.contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """Let commands run to their end, cancelled or not."""
        with self._lock:
            self._shielded = True
        try:
            yield
        finally:
            self._shielded = False

    def close(self) -> None:
        """Return once the supervisor and all that it started have ended."""
        with self._lock:
            process, self._process, self._confinement = self._process, None, None
        if process:
            process.communicate()
