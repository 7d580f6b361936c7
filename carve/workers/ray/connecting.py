"""In the gateway: starting a private Ray, or joining a cluster and saying why that failed."""

import importlib.util
import os
import re
import socket
import sys
from typing import Any
from urllib.parse import urlsplit

import ray
from ray._private import services
from ray._private.accelerators import get_all_accelerator_resource_names
from ray._private.node import Node

from carve.errors import CarveError
from carve.workers.ray.frames import ADDRESS_FORMS, last_line

_OBJECT_STORE_BYTES = 80 << 20  # The least that Ray accepts. It holds only messages in transit.
# A raylet insists on two living agents, and waits for them unless it is told their ports.
_IDLE_AGENTS = [
    '--dashboard_agent_command=/bin/sh -c "exec cat >/dev/null"',
    '--runtime_env_agent_command=/bin/sh -c "exec cat >/dev/null"',
    "--metrics-agent-port=-1",
    "--metrics_export_port=-1",
    "--dashboard_agent_listen_port=-1",
    "--runtime_env_agent_port=-1",
]
_REACH_SECONDS = 4
_CLIENT_PORT = 10001
# A head forks a process for each client, which now and then dies in gRPC's fork handlers.
_FORK_RACE = re.compile("Starting Ray client server failed|Proxy failed to Connect to backend")
_CLIENT_TRIES = 2


def start_private() -> None:
    leave_out_services()
    ray.init(
        address="local",
        num_cpus=1,
        # Finding out about some accelerators means asking a cloud's metadata address.
        num_gpus=0,
        resources=dict.fromkeys(set(get_all_accelerator_resource_names()) - {"GPU"}, 0),
        object_store_memory=_OBJECT_STORE_BYTES,
        include_dashboard=False,
        log_to_driver=False,
        _temp_dir=os.environ["RAY_TMPDIR"],
    )


def leave_out_services() -> None:
    """One actor needs no dashboard, autoscaler, log relay or agents, and they are most of a boot.

    Ray has no setting for this, which is one reason why carve pins its version.
    """
    for needless in ("start_api_server", "start_monitor", "start_log_monitor"):
        setattr(Node, needless, lambda *_, **__: None)
    start_process = services.start_ray_process

    def start_without_agents(command: list[str], kind: str, **options: Any) -> Any:
        return start_process(command + _IDLE_AGENTS * (kind == "raylet"), kind, **options)

    services.start_ray_process = start_without_agents  # type: ignore[assignment]
    ray._private.utils.get_dashboard_dependency_error = ImportError  # Finding out takes a second.


def join(address: str) -> None:
    is_client = "://" in address
    host = None if address == "auto" else _reach(address)
    if not is_client and not services.find_node_ids():  # type: ignore[no-untyped-call]
        raise CarveError(
            f"cannot join {address}: no Ray node runs on this machine. {ADDRESS_FORMS}"
        )
    try:
        if is_client and host:
            _join_as_client(host)
        else:
            ray.init(address=address, log_to_driver=False)
    except Exception as error:
        raise CarveError(_explain(address, error)) from error


def _join_as_client(host: str) -> None:
    for tries_left in reversed(range(_CLIENT_TRIES)):
        try:
            # ray.init would knock for half a minute at a port where something else listens.
            ray.util.connect(host, connection_retries=1, ray_init_kwargs={"log_to_driver": False})
            return
        except ConnectionAbortedError as error:
            if not tries_left or not _FORK_RACE.search(str(error)):
                raise
            ray.util.disconnect()  # type: ignore[no-untyped-call]


def _reach(address: str) -> str:
    """Return HOST:PORT if something listens there. Ray itself would go on trying for minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        port = parts.port or (_CLIENT_PORT if parts.scheme else None)
    except ValueError:
        port = None
    if not port or not parts.hostname or parts.scheme not in ("", "ray"):
        raise CarveError(f"{address} is not the address of a Ray cluster. {ADDRESS_FORMS}")
    if parts.scheme and not importlib.util.find_spec("grpc"):
        raise CarveError("a ray:// address needs Ray's client: install carve with [cluster]")
    try:
        socket.create_connection((parts.hostname, port), _REACH_SECONDS).close()
    except OSError as error:
        raise CarveError(
            f"cannot reach a Ray cluster at {address}: {error.strerror or error}"
        ) from error
    return parts.netloc if parts.port else f"{parts.netloc}:{port}"


def _explain(address: str, error: BaseException) -> str:
    text, link = "", error
    while link:
        text += f"{type(link).__name__}: {link}\n"
        link = link.__cause__ or link.__context__  # type: ignore[assignment]
    if re.search("Authentication|UNAUTHENTICATED", text):
        return (
            f"the Ray cluster at {address} did not accept this machine's token, or there is none. "
            "Set RAY_AUTH_TOKEN to what `ray get-auth-token` prints on the head node, "
            "or RAY_AUTH_MODE=disabled if the cluster has no token"
        )
    if theirs := re.search(r"Version mismatch.*?Ray: (\S+).*?Python: (\S+)", text, re.DOTALL):
        return (
            f"the cluster at {address} has Ray {theirs[1]} on Python {theirs[2]}, and carve has "
            f"Ray {ray.__version__} on Python {sys.version.split()[0]}. They must be the same"
        )
    if _FORK_RACE.search(text):
        return (
            f"the Ray head at {address} could not start a process for this client. See its "
            "ray_client_server logs, and start it with GRPC_ENABLE_FORK_SUPPORT=0"
        )
    cause = last_line(error).rstrip(".")
    return f"cannot join a Ray cluster at {address}: {cause}. {ADDRESS_FORMS}"
