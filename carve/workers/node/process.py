"""Running one command to its end, and leaving nothing of it behind.

This runs in a process that does nothing else, on its main thread, since it adopts and reaps
every orphan. Standard library only: bundles carry it.
"""

import contextlib
import ctypes
import glob
import os
import resource
import select
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, replace

from carve.oracle.criteria import Criteria, Outcome
from carve.oracle.observation import Ending, Observation
from carve.oracle.observe import observe
from carve.workers.node.crashes.watch import CrashWatch

_GRACE_SECONDS = 1.0
# How long something like `tee` gets to pass on its last words, once the command has ended.
_DRAIN_SECONDS = 0.2
_POLL_SECONDS = 0.1
_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Limits:
    """A run that passes one of these is stopped."""

    seconds: float | None = None
    output_bytes: int | None = None
    memory_bytes: int | None = None
    disk_bytes: int | None = None
    # Of a longer stream, only this much is read for the verdict: half from each end.
    kept_bytes: int = 16 << 20


@dataclass(frozen=True)
class Order:
    argv: tuple[str, ...]
    cwd: str
    env: dict[str, str]
    criteria: Criteria
    limits: Limits
    root: str
    moving: tuple[str, ...] = ()
    report_path: str = ""
    keep_output: bool = False
    keep_children: bool = False  # For a set-up command that starts services.
    shared: str = ""  # Output is judged as if what lies here lay in `root`.
    copy_output: str = ""  # A file in which others can follow the output.
    notes: str = ""  # A directory that the command may write to, for what carve finds out.


class _Capture:
    def __init__(self, kept_bytes: int, copy: str = "") -> None:
        self.data, self.total, self._kept, self._copy = bytearray(), 0, kept_bytes, copy

    def add(self, chunk: bytes) -> None:
        self.total += len(chunk)
        self.data += chunk
        if self._copy and self.total <= self._kept:
            with contextlib.suppress(OSError), open(self._copy, "ab") as file:
                file.write(chunk)
        if len(self.data) > self._kept * 5 // 4:
            self._trim()

    def _trim(self) -> None:
        if len(self.data) > self._kept:
            del self.data[self._kept // 2 : len(self.data) - self._kept // 2]

    def bytes(self) -> bytes:
        self._trim()
        return bytes(self.data)


class Runner:
    def __init__(self) -> None:
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        # Commands inherit these, and Ray's workers block and ignore some.
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_IGN:
                signal.signal(number, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
        self._wakeup, alarm = os.pipe()
        os.set_blocking(alarm, False)
        signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.group: int | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._usage: list[resource.struct_rusage] = []
        self._crashes: CrashWatch | None = None

    def run(self, order: Order, stop: int | None = None) -> Observation:
        """Run a command. It is cancelled if the descriptor `stop` becomes readable."""
        return self.start(order) or self.finish(order, stop)

    def start(self, order: Order) -> Observation | None:
        """Start a command, or say why it cannot be."""
        self._started, self._usage, self._memory = time.monotonic(), [], 0
        self._disk, self._free = 0, _free_bytes(order.cwd, 0)
        is_watched = order.criteria.crashes is not None
        watch = CrashWatch(order.notes, order.root, order.env) if is_watched else None
        self._crashes = watch
        try:
            self._child = subprocess.Popen(
                order.argv,
                cwd=order.cwd,
                env=order.env | (watch.env if watch else {}),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                preexec_fn=watch.enter if watch else None,
            )
        except OSError as error:
            name = os.fsdecode(error.filename or order.argv[0]).replace(order.root + "/", "")
            short_of_resources = isinstance(error, BlockingIOError) or error.filename is None
            ending = Ending.LOST if short_of_resources else Ending.NOT_STARTED
            return Observation(ending, problem=f"cannot run {name}: {error.strerror}")
        self.group = self._child.pid
        return None

    def finish(self, order: Order, stop: int | None = None) -> Observation:
        child, limits = self._child, order.limits
        assert child and child.stdout and child.stderr
        out, err = (_Capture(limits.kept_bytes, order.copy_output) for _ in range(2))
        pipes = {child.stdout.fileno(): out, child.stderr.fileno(): err}
        ending = self._watch(pipes, (out, err), order, stop)
        seconds = time.monotonic() - self._started
        if ending is Ending.EXITED:
            self._drain(pipes, _DRAIN_SECONDS, until_exit=False)
        else:
            self._signal_all(signal.SIGTERM)
            # What a stopped command prints on its way out is not part of what it did.
            discard = _Capture(1 << 16)
            self._drain(dict.fromkeys(pipes, discard), _GRACE_SECONDS, until_exit=True)
        if ending is not Ending.EXITED or not order.keep_children:
            self.end_all()
            child.stdout.close()
            child.stderr.close()
        unit = 1024 if sys.platform == "linux" else 1
        run = Observation(
            ending,
            child.returncode if ending is Ending.EXITED else None,
            seconds,
            cpu_seconds=sum(usage.ru_utime + usage.ru_stime for usage in self._usage),
            peak_memory=max([self._memory, *(usage.ru_maxrss * unit for usage in self._usage)]),
            disk_bytes=max(self._disk, sum(usage.ru_oublock * 512 for usage in self._usage)),
            stdout_bytes=out.total,
            stderr_bytes=err.total,
            root=order.root,
            moving=order.moving,
        )
        stdout, stderr = out.bytes(), err.bytes()
        del out.data, err.data
        shared, root = os.fsencode(order.shared), os.fsencode(order.root)
        judged = [data.replace(shared, root) if shared else data for data in (stdout, stderr)]
        run = observe(run, judged[0], judged[1], order.criteria, order.report_path, order.env)
        if self._crashes:
            with contextlib.closing(self._crashes):
                if order.criteria.judge(run) is Outcome.TARGET:
                    run = replace(run, crashes=self._crashes.crashes())
        if order.keep_output:
            return replace(run, stdout=stdout, stderr=stderr)
        return replace(run, report=None) if run.report else run

    def _watch(
        self,
        pipes: dict[int, _Capture],
        captures: tuple[_Capture, ...],
        order: Order,
        stop: int | None,
    ) -> Ending:
        assert self._child
        limits = order.limits
        deadline = self._started + limits.seconds if limits.seconds else float("inf")
        next_poll = self._started + _POLL_SECONDS
        while True:
            stopped = self._pump(pipes, min(deadline, next_poll), stop)
            if limits.output_bytes and sum(c.total for c in captures) > limits.output_bytes:
                return Ending.OUTPUT_LIMIT
            if self._child.returncode is not None:
                return Ending.EXITED
            if stopped:
                return Ending.CANCELLED
            now = time.monotonic()
            if now >= deadline:
                return Ending.TIMEOUT
            if now >= next_poll:
                next_poll = now + _POLL_SECONDS
                if limits.memory_bytes or limits.disk_bytes:
                    memory, disk = _consumption(self._free - _free_bytes(order.cwd, self._free))
                    self._memory, self._disk = max(self._memory, memory), max(self._disk, disk)
                    if limits.memory_bytes and memory > limits.memory_bytes:
                        return Ending.MEMORY_LIMIT
                    if limits.disk_bytes and disk > limits.disk_bytes:
                        return Ending.DISK_LIMIT

    def _drain(self, pipes: dict[int, _Capture], seconds: float, until_exit: bool) -> None:
        assert self._child
        deadline = time.monotonic() + seconds
        while pipes or (until_exit and self._child.returncode is None):
            self._pump(pipes, deadline, None)
            if time.monotonic() >= deadline:
                break

    def _pump(self, pipes: dict[int, _Capture], deadline: float, stop: int | None) -> bool:
        """Wait for something to happen, and say whether that was a request to stop."""
        watched = [self._wakeup, *pipes, *(() if stop is None else (stop,))]
        ready = select.select(watched, [], [], max(0, deadline - time.monotonic()))[0]
        for descriptor in ready:
            if descriptor == self._wakeup:
                os.read(descriptor, 4096)
                self._reap()
            elif descriptor in pipes:
                if chunk := os.read(descriptor, 1 << 16):
                    pipes[descriptor].add(chunk)
                else:
                    del pipes[descriptor]
        return stop in ready

    def _reap(self) -> bool:
        """Collect the children that have ended, and say whether any are left."""
        try:
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = ended
                is_followed = self._crashes and self._crashes.notice(pid, status)
                if self._child and pid == self._child.pid and not os.WIFSTOPPED(status):
                    self._child.returncode = os.waitstatus_to_exitcode(status)
                elif is_followed:  # Its usage will be part of its parent's.
                    continue
                self._usage.append(usage)
        except ChildProcessError:
            return False
        return True

    def _signal_all(self, number: int) -> None:
        for pid in [*([-self.group] if self.group else []), *_descendants(os.getpid())]:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)

    def end_all(self) -> None:
        """Kill whatever is left. Each pass catches what the last one's victims had just forked."""
        if sys.platform != "linux":  # Orphans are not ours there, so only their group finds them.
            self._signal_all(signal.SIGKILL)
        deadline = time.monotonic() + 30  # A process of another user cannot be killed.
        while self._reap() and time.monotonic() < deadline:
            self._signal_all(signal.SIGKILL)
            time.sleep(0.001)
        self.group = None


def _descendants(pid: int) -> list[int]:
    found = [pid]
    for parent in found:
        for listing in glob.glob(f"/proc/{parent}/task/*/children"):
            with contextlib.suppress(OSError), open(listing) as file:
                found.extend(map(int, file.read().split()))
    return found[1:]


def _free_bytes(directory: str, otherwise: int) -> int:
    try:
        status = os.statvfs(directory)
    except OSError:
        return otherwise
    return status.f_bavail * status.f_frsize


def _consumption(disk_filled: int) -> tuple[int, int]:
    """Bytes of private memory held, and bytes written to disk, by the running command."""
    memory = disk = written = 0
    for pid in _descendants(os.getpid()):
        with contextlib.suppress(OSError, KeyError):
            with open(f"/proc/{pid}/statm") as file:
                _, resident, shared = map(int, file.read().split()[:3])
            memory += (resident - shared) * resource.getpagesize()
            with open(f"/proc/{pid}/io") as file:
                counts = {name: int(count) for name, count in map(str.split, file)}
            disk, written = disk + counts["write_bytes:"], written + counts["wchar:"]
    # A tmpfs counts no writes to disk. Writes of any sort, while the disk fills, stand in for them.
    return memory, max(disk, min(written, disk_filled))
