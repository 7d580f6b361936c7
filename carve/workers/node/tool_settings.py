"""Variables that keep a tool from noticing that it works on a copy."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from carve.tree.snapshot import Snapshot
from carve.workers.node.places import homes
from carve.workers.node.view import Prerequisite

_PNPM_STORE = re.compile(r"""^\s*"?storeDir"?: ["']?(/.*)/v(\d+)["']?,?$""", re.MULTILINE)
_LAST_WITH_NPM_NAMES = 10


def tool_settings(
    env: Mapping[str, str], snapshot: Snapshot, mounted: Sequence[Prerequisite] | None
) -> dict[str, str]:
    """`mounted` is None for a copy at another path than the project's."""
    settings = {}
    if ".venv" in snapshot.prerequisites or "UV_PROJECT_ENVIRONMENT" in env:
        settings["UV_NO_SYNC"] = "1"  # Or each `uv run` would install the cut project anew.
    if "pnpm-lock.yaml" in snapshot.entries and "node_modules" in snapshot.entries:
        settings["pnpm_config_verify_deps_before_run"] = "false"  # The same for `pnpm run`.
    if mounted is not None and "pnpm-lock.yaml" in snapshot.entries:
        modules = next((it.source for it in mounted if it.path == "node_modules"), None)
        settings |= _pnpm_store(modules, env.get("PNPM_HOME"), homes(env)[0])
    settings = {name: value for name, value in settings.items() if name not in env}
    if ".git" in snapshot.entries:
        # A copy has other inodes, so git must know an unchanged file by its size and time alone.
        own = "'core.checkstat=minimal' 'core.trustctime=false'"
        settings["GIT_CONFIG_PARAMETERS"] = f"{own} {env.get('GIT_CONFIG_PARAMETERS', '')}".strip()
    return settings


@functools.cache
def _pnpm_store(modules: str | None, pnpm_home: str | None, home: str) -> dict[str, str]:
    """Across a mount, pnpm takes the project to be on another disk, and starts an empty store."""
    noted = Path(f"{modules}/.modules.yaml")
    if (
        modules
        and noted.is_file()
        and (found := _PNPM_STORE.search(os.fsdecode(noted.read_bytes())))
    ):
        tool = "npm" if int(found[2]) <= _LAST_WITH_NPM_NAMES else "pnpm"
        return {f"{tool}_config_store_dir": found[1]}
    store = os.path.join(pnpm_home or f"{home}/.local/share/pnpm", "store")
    names = ("npm_config_store_dir", "pnpm_config_store_dir")
    return dict.fromkeys(names, store) if os.path.isdir(store) else {}
