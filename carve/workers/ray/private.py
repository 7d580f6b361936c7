"""In the gateway: starting carve's private Ray. No other module uses Ray's private names.

Any release of Ray may move them, so they are all looked up before anything is started.
"""

import os
import pkgutil
from typing import Any

import ray

from carve.errors import CarveError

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


def start() -> None:
    """Start a Ray that stays on loopback, or raise `CarveError` with nothing started."""
    leave_out_services()
    if _find("ray_constants.ENABLE_RAY_CLUSTER"):
        raise CarveError(f"Ray {ray.__version__} would listen beyond loopback")
    accelerators = set(_find("accelerators.get_all_accelerator_resource_names")()) - {"GPU"}
    ray.init(
        address="local",
        num_cpus=1,
        # Finding out about some accelerators means asking a cloud's metadata address.
        num_gpus=0,
        resources=dict.fromkeys(accelerators, 0),
        object_store_memory=_OBJECT_STORE_BYTES,
        include_dashboard=False,
        log_to_driver=False,
        _temp_dir=os.environ["RAY_TMPDIR"],
    )


def leave_out_services() -> None:
    """One actor needs no dashboard, autoscaler, log relay or agents, and they are most of a boot.

    Ray has no setting for this.
    """
    for needless in ("start_api_server", "start_monitor", "start_log_monitor"):
        _replace(f"node.Node.{needless}", lambda *_, **__: None)
    start_process = _find("services.start_ray_process")

    def start_without_agents(command: list[str], kind: str, **options: Any) -> Any:
        return start_process(command + _IDLE_AGENTS * (kind == "raylet"), kind, **options)

    _replace("services.start_ray_process", start_without_agents)
    _replace("utils.get_dashboard_dependency_error", ImportError)  # Finding out takes a second.


def _find(name: str) -> Any:
    try:
        return pkgutil.resolve_name(f"ray._private.{name}")
    except ImportError, AttributeError:
        raise CarveError(
            f"Ray {ray.__version__} has no ray._private.{name}, without which carve cannot keep "
            "it from contacting other hosts"
        ) from None


def _replace(name: str, value: object) -> None:
    _find(name)
    owner, _, attribute = name.rpartition(".")
    setattr(_find(owner), attribute, value)
