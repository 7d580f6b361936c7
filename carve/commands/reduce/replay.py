"""How a reduction's result is replayed."""

import os
from dataclasses import replace

from carve.commands.reduce.sharing import sharing_of
from carve.coordinator.reduction import Reduction
from carve.evidence.rates import trials_to_replay
from carve.replay.plan import Procedure, ReplayPlan, patient_timeout
from carve.replay.redaction import Redactor
from carve.search.rules import Threshold
from carve.workers.sandbox import Access, Sandbox, writable_paths


def redactor_of(reduction: Reduction) -> Redactor:
    return sharing_of(reduction).redactor


def plan_of(reduction: Reduction, setup: str | None) -> ReplayPlan:
    judge, tree, baseline = reduction.judge, reduction.best, reduction.baseline
    task, snapshot = judge.pace.limited(judge.task), tree.snapshot
    experiment = Procedure(
        task.argv,
        (task.criteria,),
        setup=setup,
        must_pass=reduction.plan.must_pass,
        teardown=task.teardown,
        order=reduction.narrowing.order,
        sandbox=_for_any_machine(task.sandbox),
    )
    naming = [tree.read(path) for path in tree.layout if snapshot.entries[path].names_origin]
    plan = ReplayPlan(
        experiment=experiment,
        name=os.path.basename(snapshot.origins[0]) or "root",
        places={"": ""},
        repeat=replay_repeats(reduction),
        until_seen=True,
        timeout=judge.pace.timeout
        or patient_timeout(baseline.seen.seconds + reduction.narrowing.last_seconds),
        required_env=tuple(task.env),
        prerequisites=tuple(snapshot.prerequisites),
        import_paths=baseline.trace.import_paths if baseline.trace else (),
        origins=tuple(o for o in snapshot.origins if any(os.fsencode(o) in it for it in naming)),
    )
    plan = replace(plan, max_output_bytes=task.limits.output_bytes or plan.max_output_bytes)
    return plan.redacted(redactor_of(reduction))


def _for_any_machine(sandbox: Sandbox) -> Sandbox:
    """Another has its own CARVE_WRITABLE, and may have to download what this one had."""
    writable = tuple(path for path in sandbox.writable if path not in writable_paths())
    return replace(sandbox, writable=writable, access=max(sandbox.access, Access.NETWORK))


def replay_repeats(reduction: Reduction) -> int:
    policy = reduction.judge.policy
    rate, rule = reduction.final_rate or policy.rate, policy.recheck_rule
    if rate:
        return trials_to_replay(rate.hits, rate.runs)
    return rule.repeat if isinstance(rule, Threshold) else 1
