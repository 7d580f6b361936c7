"""A bundle's README.md."""

from carve.commands.bundle.subject import BundleSubject
from carve.display import code_span, fenced, show_command
from carve.replay.plan import ReplayPlan
from carve.replay.redaction import spell
from carve.units import plural, show_duration

_REPLAY = """\
```sh
python3 repro.py    # or: sh repro.sh
```

It needs Python 3.11 or later and no package. It checks the files against
`manifest.json`, runs the command in a temporary copy of `source/`, and keeps the output under
`replay-artifacts/`. The command runs with your rights, so read `repro.json` first.

| Exit status | Meaning |
| --- | --- |
| 1 | The failure showed at least once |
| 0 | Every trial passed |
| 2 | Inconclusive: a file has changed, something is lacking, or a trial ended in another way |

To try a fix, edit `source/` and add `--allow-changes`. `--help` lists the other options."""


def bundle_page(subject: BundleSubject, plan: ReplayPlan) -> str:
    experiment = plan.experiment
    trials = ("At most " if plan.until_seen and plan.repeat > 1 else "") + plural(
        plan.repeat, "trial"
    )
    limit = f", each stopped after {show_duration(plan.timeout)}" if plan.timeout else ""
    failures = [code_span(spell("; ".join(it.describe()))) for it in experiment.criteria]
    others = {
        "Builds the copy first": experiment.prepare,
        "Must still succeed": experiment.must_pass,
        "Runs after every trial": experiment.teardown,
    }
    needs = ["The command's own tools and packages. The replay installs nothing."]
    needs += [
        f"The environment variable {code_span(name)}. Its value was not shared."
        for name in plan.required_env
    ]
    needs += [
        f"{code_span(path)}, if the command uses it: install it in `source/`, or name a "
        "directory that has it with `--project`."
        for path in plan.prerequisites
    ]
    needs += [
        f"Your own values in {code_span(path)}, where it has stars, if the failure depends on them."
        for path in subject.masked
    ]
    if experiment.setup:
        needs.append(f"A machine set up with {code_span(spell(experiment.setup))} (`--setup`).")
    parts = [
        "# Reproduction",
        f"carve made this bundle from {subject.title}.",
        "## Replay",
        _REPLAY,
        "## Command",
        fenced(spell(show_command(experiment.argv)), "sh"),
        f"{trials}, {plan.concurrency} at a time{limit}.",
        *(f"{what}: {code_span(spell(command))}" for what, command in others.items() if command),
        "## Failure",
        *(["Any of these:"] if failures[1:] else []),
        _bullets(failures),
        "## Prerequisites",
        _bullets(needs),
        *(
            ["`logs/` holds the original evidence, with secrets masked."]
            if subject.evidence
            else []
        ),
    ]
    return "\n\n".join(parts) + "\n"


def _bullets(items: list[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
