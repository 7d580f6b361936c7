"""The Ray driver: a process of its own, which does what carve asks over a socket.

So Ray never touches carve's environment, signal handlers or output, and a program that uses both
carve and Ray keeps its own connection. It decides nothing.
"""

import contextlib
import os
import queue
import socket
import threading
import traceback
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NoReturn

import ray
from ray.exceptions import ActorUnschedulableError, RayActorError, RayError, RayTaskError
from ray.util.placement_group import PlacementGroup
from ray.util.scheduling_strategies import (
    NodeAffinitySchedulingStrategy,
    PlacementGroupSchedulingStrategy,
)

from carve.errors import CarveError
from carve.workers.ray import actor, joining, private
from carve.workers.ray.frames import Reply, reader
from carve.workers.wire import HostLost, pack

_CALLS_AT_ONCE = 1 << 14
_CLOSING_SECONDS = 3


class RayDriver:
    """Holds the actors and reservations. Each method is a request.

    One that returns a future is answered when that is done.
    """

    def __init__(self) -> None:
        self._actors: dict[int, Any] = {}
        self._reserved: dict[int, PlacementGroup] = {}
        self._pending: set[int] = set()
        ray.cloudpickle.register_pickle_by_value(actor)  # type: ignore[no-untyped-call]
        self._kind: Any = ray.remote(actor.Actor)

    def connect(self, address: str | None) -> None:
        joining.join(address) if address else private.start()

    def spawn(self, number: int, node: str | None, how: str, arguments: list[Any]) -> Any:
        strategy = NodeAffinitySchedulingStrategy(node, soft=False) if node else None
        handle = self._actors[number] = self._kind.options(
            num_cpus=0,
            scheduling_strategy=strategy,
            max_concurrency=_CALLS_AT_ONCE,
            enable_task_events=False,
        ).remote()
        return getattr(handle, how).remote(*arguments).future()

    def call(self, number: int, method: str, message: bytes) -> Any:
        if (handle := self._actors.get(number)) is None:
            raise HostLost("its actor was ended")
        return handle.call.remote(method, message).future()

    def kill(self, number: int) -> None:
        if (handle := self._actors.pop(number, None)) is not None:
            ray.kill(handle)

    def reserve(self, number: int, needs: dict[str, float], node: str) -> None:
        """Hold one slot's resources. Unlike an actor, a placement group costs no process."""
        selector = [{"ray.io/node-id": node}] if node else None
        try:
            group = ray.util.placement_group([needs], bundle_label_selector=selector)
        except ValueError as error:
            raise CarveError(f"Ray refuses the resources {needs}: {error}") from error
        self._reserved[number] = group
        self._pending.add(number)

    def release(self, number: int) -> None:
        self._pending.discard(number)
        ray.util.remove_placement_group(self._reserved.pop(number))

    def devices(self, number: int, needs: dict[str, float]) -> Any:
        others = {name: amount for name, amount in needs.items() if name not in ("CPU", "GPU")}
        others.pop("memory", None)
        task = ray.remote(actor.visible_devices).options(
            num_cpus=0,
            num_gpus=needs.get("GPU"),
            resources=others,
            scheduling_strategy=PlacementGroupSchedulingStrategy(self._reserved[number]),
        )
        return task.remote().future()

    def survey(self) -> tuple[list[Any], list[tuple[int, str]]]:
        """The living nodes, and where reservations have landed since the last survey."""
        table = ray.util.placement_group_table() if self._pending else {}
        landed = []
        for number in list(self._pending):
            group = table.get(self._reserved[number].id.hex())
            if group and group["state"] == "CREATED":
                self._pending.remove(number)
                landed.append((number, group["bundles_to_node_id"][0]))
        nodes = [
            (node["NodeID"], node["NodeName"], node["Resources"])
            for node in ray.nodes()  # type: ignore[no-untyped-call]
            if node["Alive"]
        ]
        return nodes, landed

    def leave(self) -> None:
        closing = [handle.call.remote("close", b"") for handle in list(self._actors.values())]
        if closing:
            ray.wait(closing, num_returns=len(closing), timeout=_CLOSING_SECONDS)
        ray.shutdown()


def serve(descriptor: int) -> NoReturn:
    channel, driver = socket.socket(fileno=descriptor), RayDriver()
    channel.set_inheritable(False)
    channel.setblocking(True)
    answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def write() -> None:
        with contextlib.suppress(OSError):
            while True:
                channel.sendall(b"".join([answers.get() for _ in range(answers.qsize() or 1)]))

    def answer(number: int, work: Any, *arguments: Any) -> None:
        try:
            reply, value = Reply.VALUE, work(*arguments)
        except CarveError as error:
            reply, value = Reply.REFUSED, str(error)
        except RayTaskError:
            reply, value = Reply.CRASHED, traceback.format_exc()
        except RayActorError, ActorUnschedulableError:
            reply, value = Reply.LOST, "its worker died or cannot be reached"
        except (HostLost, RayError, ConnectionError) as error:
            reply, value = Reply.LOST, str(error).strip().partition("\n")[0].rstrip(".")
        except Exception:
            reply, value = Reply.CRASHED, traceback.format_exc()
        if isinstance(value, Future):
            value.add_done_callback(lambda done: answer(number, done.result))
        else:
            answers.put(pack((number, int(reply), value)))

    threading.Thread(target=write, daemon=True).start()
    # These wait for the head node, which calls to actors do not.
    slow_calls = ThreadPoolExecutor(1)
    requests = reader()
    try:
        with contextlib.suppress(ConnectionError):
            while data := channel.recv(1 << 18):
                requests.feed(data)
                for number, verb, arguments in requests:
                    if verb in ("call", "connect"):
                        answer(number, getattr(driver, verb), *arguments)
                    else:
                        slow_calls.submit(answer, number, getattr(driver, verb), *arguments)
        driver.leave()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)
