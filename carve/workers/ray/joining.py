"""In the gateway: joining a cluster, and saying why that failed."""

import importlib.util
import re
import socket
import sys
from urllib.parse import urlsplit

import psutil
import ray

from carve.errors import CarveError
from carve.workers.ray.frames import ADDRESS_FORMS, last_line

_REACH_SECONDS = 4
_CLIENT_PORT = 10001
# A head forks a process for each client, which now and then dies in gRPC's fork handlers.
_FORK_RACE = re.compile("Starting Ray client server failed|Proxy failed to Connect to backend")
_CLIENT_TRIES = 2


def join(address: str) -> None:
    is_client = "://" in address
    host = None if address == "auto" else _reach(address)
    if not is_client and all(it.info["name"] != "raylet" for it in psutil.process_iter(["name"])):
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
