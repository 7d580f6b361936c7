"""The environments of Ray's own processes, and of the commands on a cluster's nodes."""

import importlib.util
import os
import site
from pathlib import Path

_EVERY_DRIVER = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled:",  # Ray posts one report even when they are off.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray uploads the working directory.
}
# So that a port on which something else listens is found out in seconds.
_IMPATIENT = {"RAY_gcs_server_port_wait_time_s": "1", "RAY_py_gcs_connect_timeout_s": "5"}
_PRIVATE_RAY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, this keeps Ray on loopback.
    "RAY_AUTH_MODE": "token",  # Other users of the machine can reach loopback.
    "RAY_worker_niceness": "0",
    "RAY_worker_oom_score_adjustment": "0",
    "RAY_memory_monitor_refresh_ms": "0",  # It would kill the actor for a greedy command's sake.
    "RAY_enable_pipe_based_agent_to_parent_health_check": "1",  # The idle agents read that pipe.
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
}


def of_private_ray(directory: Path) -> dict[str, str]:
    """Nothing that the user set for their own Ray, or for their own Python code, applies."""
    # Without this file in its HOME, Ray asks three cloud metadata addresses where it runs.
    (directory / "ray_bootstrap_config.yaml").write_text("{}")
    kept = {
        key: value
        for key, value in _without_project().items()
        if not key.startswith(("RAY_", "OTEL_")) and not key.lower().endswith("_proxy")
    }
    private = dict.fromkeys(("HOME", "TMPDIR", "RAY_TMPDIR"), str(directory))
    return kept | private | {"PYTHONUSERBASE": site.getuserbase()} | _EVERY_DRIVER | _PRIVATE_RAY


def of_cluster_driver() -> dict[str, str]:
    """The user's token and TLS settings apply. None of this is sent anywhere."""
    return _IMPATIENT | _without_project() | _EVERY_DRIVER


def _without_project() -> dict[str, str]:
    """The user's modules must not shadow Ray's, unless PYTHONPATH is how Ray is found."""
    env = dict(os.environ)
    if _ray_directory().parent not in map(Path, env.get("PYTHONPATH", "").split(os.pathsep)):
        env.pop("PYTHONPATH", None)
    return env


def _ray_directory() -> Path:
    spec = importlib.util.find_spec("ray")
    assert spec and spec.origin
    return Path(spec.origin).parent


def of_node() -> dict[str, str]:
    """In an actor: the node's environment, without Ray's token or anything else that it adds."""
    env = dict(os.environ)
    if (at_start := Path("/proc/self/environ")).exists():
        # Ray sets OMP_NUM_THREADS and more from inside the process, which this does not show.
        pairs = (os.fsdecode(item).partition("=") for item in at_start.read_bytes().split(b"\0"))
        env = {key: value for key, _, value in pairs if key}
    # A job's working directory is the unreduced source, which no command may import from.
    search_path = [
        entry
        for entry in env.pop("PYTHONPATH", "").split(os.pathsep)
        if entry
        and "/working_dir_files/" not in entry
        and not Path(entry).is_relative_to(_ray_directory())
    ]
    env |= {"PYTHONPATH": os.pathsep.join(search_path)} if search_path else {}
    added = ("RAY_", "_RAY_", "__RAY_", "SPT_NOENV", "PYTHONBREAKPOINT")
    return {key: value for key, value in env.items() if not key.startswith(added)}
