"""Keeping secrets out of a bundle, but for the files and values that the user has named."""

import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from carve.commands.bundle.subject import BundleSubject
from carve.commands.secrets import MAX_FILE_BYTES, env_files_in, gather
from carve.oracle.secrets import Secrets
from carve.replay.redaction import Redactor, map_strings
from carve.tree.private import ENV_FILE, kind_of_secret
from carve.tree.text import decode


def _small_files(subject: BundleSubject) -> dict[str, bytes]:
    return {
        path: file.read_bytes()
        for path, file in subject.files.items()
        if file.is_file(follow_symlinks=False) and file.stat().st_size <= MAX_FILE_BYTES
    }


def redactor_for(subject: BundleSubject, shared: Mapping[str, str | None]) -> Redactor:
    experiment, texts = subject.plan.experiment, _small_files(subject)
    private = {path: data for path, data in texts.items() if kind_of_secret(path, data)}
    public = [*subject.files, *(decode(data) for it, data in texts.items() if it not in private)]
    scripts = (experiment.setup, experiment.prepare, experiment.must_pass, experiment.teardown)
    found = gather(
        {name: subject.values.get(name) for name in subject.plan.required_env},
        (*experiment.argv, *scripts),
        [*env_files_in(map(Path, subject.origins)), *private.items()],
        "\n".join(public),
    )
    told = "\0".join(filter(None, shared.values()))
    secrets = Secrets(it for it in found.by_name.values() if it.value not in told)
    return Redactor(subject.origins, secrets)


def without_secrets(subject: BundleSubject, redactor: Redactor, scratch: Path) -> BundleSubject:
    """A key that was not named stays out, and such a .env file gets stars for its values."""
    files, warnings, masked, left_out = dict(subject.files), list(subject.warnings), [], []
    for path, data in _small_files(subject).items():
        name, kind = path.partition("/")[2], kind_of_secret(path, data)
        sharing = f"To share it as it is, add --file {name}"
        if path not in subject.unnamed or not kind:
            if kind or redactor.blank(data) != data:
                warnings.append(f"{path} is shared as it is, though {kind or 'it holds a secret'}")
        elif kind != ENV_FILE:
            del files[path]
            left_out.append(name)
            warnings.append(f"{name} was left out, since {kind}. {sharing}")
        elif (starred := redactor.blank(data, is_output=True)) != data:
            files[path] = _changed_copy(files[path], starred, scratch)
            masked.append(path)
            warnings.append(f"the values in {name} were masked. {sharing}")
    evidence = {
        path: _changed_copy(file, _masked_log(file, redactor), scratch)
        if redactor.secrets.by_name and file.is_file()
        else file
        for path, file in subject.evidence.items()
    }
    plan = replace(subject.plan, prerequisites=(*subject.plan.prerequisites, *left_out))
    return replace(
        subject, plan=plan, files=files, evidence=evidence, masked=tuple(masked), warnings=warnings
    )


def _masked_log(file: Path, redactor: Redactor) -> bytes:
    """Output keeps its size, which a trial's record states."""
    data = file.read_bytes()
    try:
        record = json.loads(data) if file.suffix == ".json" else None
    except ValueError:
        record = None
    if record is None:
        return redactor.blank(data, is_output=True)
    masked = map_strings(record, redactor.mask)
    return data if masked == record else json.dumps(masked).encode() + b"\n"


def _changed_copy(file: Path, data: bytes, scratch: Path) -> Path:
    (copy := scratch / os.urandom(8).hex()).write_bytes(data)
    shutil.copystat(file, copy)
    return copy
