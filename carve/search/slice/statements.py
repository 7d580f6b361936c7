"""Whether anything can depend on a statement of a function or a script."""

import functools
import math
import re

from carve.languages.bash import BASH
from carve.languages.language import TEXT, Part
from carve.search import tuning
from carve.search.reading.names import MEMBER
from carve.search.reading.outline import Unit
from carve.search.slice import wording
from carve.search.slice.effects import Effects
from carve.search.slice.program import VARIABLES, Program, scope_of
from carve.search.slice.roles import Roles
from carve.search.slice.wording import COMPOUND, Call, header, is_statement

_STEERS = re.compile(r"\b(?:yield|return|break|continue|defer|using|go|throw|raise|exit)\b|\?;")
_EXPECTS_ERROR = re.compile(r"(?i)raises|throws?|rejects|except|catch|should_panic|is_err|_err\(")
_LAST_ARM = re.compile(r"[\s}]*(?:else\b(?!\s*if\b)|default\b)")
_ALWAYS_ENTERED = ("with", "try", "async", "finally", "begin", "do", "ensure", "unsafe", "")


class Statements:
    """Leans towards keeping: a statement goes only if all that it can change is known."""

    def __init__(self, program: Program, roles: Roles) -> None:
        self.program, self.roles = program, roles
        self.effects = Effects(program)
        self._ending = functools.cache(self._find_ending)

    def ties(self, unit: Unit) -> set[Unit] | None:
        """None says that it stays. Else it stays with any of these, or if its own name is read."""
        program, scope, text = self.program, scope_of(unit), header(unit)
        if scope in self.roles.drivers:
            if self.is_past_the_check(unit):
                return set()
            if unit in self._ending(scope)[0]:
                return None
        if unit.part is Part.IMPORT and unit.keys:
            return set()
        if unit.is_filler and unit.anchor in unit.outline.view.mends:
            return set()
        if self._is_fixed(unit, scope, text) or self._hides_more(unit, text):
            return None
        if self.only_prints(unit):
            return set()
        is_check = self.is_other_check(unit)
        if (is_check and unit.part is not Part.BRANCH) or (unit.is_scope and not unit.keys):
            text = unit.text
        if is_check and wording.subject(text) == "with":
            text = unit.text
        if unit.part is Part.TYPE or (unit.part is Part.FUNCTION and "@" not in text):
            return set() if unit.keys and scope in self.roles.drivers else None
        if self.effects.changes_shared_state(unit, text):
            return None
        calls = [
            call
            for call in wording.calls(unit, text)
            if not (wording.PURE.fullmatch(call.name) or wording.OUTPUT.fullmatch(call.name))
            if not (is_check and wording.CHECK_CALL.fullmatch(call.name))
        ]
        if calls and (scope not in self.roles.drivers or _is_guarded(unit)):
            return None  # The fault may be that a call does not throw.
        is_variable = self._is_variable(unit, scope)
        if is_variable and program.seems_misnamed(unit) and not self.roles.is_named(unit):
            return None
        is_for_its_value = is_check or is_variable or unit.part in (Part.BRANCH, Part.LOOP)
        if is_for_its_value and not calls and not re.search(r"\+\+|--|:=", text):
            return set()
        if not (is_check or is_variable) and any(self.effects.is_foreign(unit, it) for it in calls):
            return None
        touched = self.effects.touched(unit, text.partition("=")[2] if is_variable else text)
        if touched is None or touched or is_check or is_variable:
            return touched if is_for_its_value or calls or self._is_local(unit, text) else None
        # A call that is given nothing, and seems to do nothing, may be failing to do its work.
        return set() if calls and all(self._has_a_purpose(unit, it) for it in calls) else None

    def _hides_more(self, unit: Unit, text: str) -> bool:
        """Whether its own text holds further statements or assignments, which are no units."""
        if unit.part in VARIABLES:
            return wording.assigns(text.partition("=")[2])
        if unit.part not in (Part.BRANCH, Part.LOOP) or self.is_other_check(unit):
            return False
        is_inline = not unit.arms or any(len(it.units) < len(it.members) for it in unit.arms)
        is_label = bool(re.match(r"\s*\w+:\s", text)) and unit.outline.language.is_compiled
        return is_inline or is_label or wording.assigns(text)

    def _is_fixed(self, unit: Unit, scope: Unit, text: str) -> bool:
        language, is_driver = unit.outline.language, scope in self.roles.drivers
        if unit.part in (Part.RETURN, Part.IMPORT) or language is TEXT:
            return True
        if _STEERS.search(wording.code_of(text)) and not self.is_other_check(unit):
            return True
        is_last = bool(unit.body and unit is unit.body.units[-1])
        if is_last and language.ends_in_its_value and not text.rstrip().endswith(";"):
            return not is_driver
        if self.program.ran(unit) is False or self.program.was_called(scope) is False:
            return True  # Only a fix would run it, and nothing says what that will need.
        if not is_driver and (wording.is_check(unit) or self.was_cut_short(unit)):
            return True
        return self._reflects(scope)

    @functools.cache  # noqa: B019
    def _reflects(self, scope: Unit) -> bool:
        return bool(wording.REFLECTS.search(scope.text))

    def _is_variable(self, unit: Unit, scope: Unit) -> bool:
        """Whether it only sets variables that belong to its own function or script."""
        if unit.part not in VARIABLES or not unit.keys:
            return False
        text, language = header(unit), unit.outline.language
        if language is BASH:
            # Other programs read the variables in capitals.
            return (
                not (unit.names[0].isupper() and unit.names[0] in _READ_BY_PROGRAMS)
                and "export" not in text
            )
        if re.search(rf"\b(?:global|nonlocal)\b.*\b{unit.names[0]}\b", scope.text):
            return False
        if language.has_destructors and (unit.names[0].startswith("_") or "=" not in text):
            return False
        if scope.parent:
            return all(
                place is scope or (isinstance(place, Unit) and scope.holds(place))
                for place, _ in unit.keys
            )
        return unit.keys[0][0] != MEMBER or not re.match(r"[^=]*(?:\.|->)", text)

    def _is_local(self, unit: Unit, text: str) -> bool:
        """Whether it is an assignment into an object that its own function made."""
        made = self.program.named(unit, wording.subject(text)) if wording.mutates(text) else []
        return bool(made) and all(
            it.part in VARIABLES and it is not unit and scope_of(it) is scope_of(unit)
            for it in made
        )

    def _has_a_purpose(self, unit: Unit, call: Call) -> bool:
        """Whether the function gives a result or prints, so that it is not there for its effect."""
        callees = self.effects.callees(unit, call)
        return bool(callees) and all(
            not re.search(r"(?m)^\s*pass\b", callee.text)
            and any(
                re.match(r"\s*return\s+[^\s;]", it.text) or self.only_prints(it)
                for it in callee.descendants()
            )
            for callee in callees
        )

    def only_prints(self, unit: Unit) -> bool:
        """Whether it writes output that no code reads, and does nothing else."""
        text, roles = header(unit), self.roles
        if unit.part is not Part.STATEMENT or not wording.is_output(unit, text):
            return False
        is_outermost = unit.outline.path in roles.commanded and not scope_of(unit).parent
        if unit.outline.language is BASH and is_outermost:
            is_read = roles.command_reads_output or bool(
                re.search(r"[}\w]\s*(?:>|\|[^|])", _around(unit))
            )
        else:
            is_read = roles.reads_output
        return not is_read and all(
            wording.PURE.fullmatch(call.name)
            or wording.OUTPUT.fullmatch(call.name)
            or call.name == "fprintf"
            for call in wording.calls(unit, text)
        )

    def is_other_check(self, unit: Unit) -> bool:
        """Whether it is a check of a driver that is not known to be the failing one."""
        scope = scope_of(unit)
        if scope not in self.roles.drivers or not wording.is_check(unit):
            return False
        is_condition = wording.subject(unit.text) in ("if", "unless")
        return not (is_condition and any(self.program.ran(it) for it in unit.children))

    def is_past_the_check(self, unit: Unit) -> bool:
        scope = scope_of(unit)
        return scope in self.roles.drivers and unit in self._ending(scope)[1]

    def _find_ending(self, driver: Unit) -> tuple[set[Unit], set[Unit]]:
        """The steps from the one that fails to the end of its check, and those after them."""
        program = self.program
        steps = [
            it
            for part in wording.parts_of(driver)
            for it in part.children
            if is_statement(it) and it.part is not Part.COMMENT and it not in self.roles.tests
            if driver.parent or not (it.part in (Part.TYPE, Part.IMPORT) or wording.is_function(it))
        ]
        ran = [it for it in steps if program.ran(it) is not False]
        shown = list(filter(self._is_shown, ran))
        if not ran or (not shown and driver.parent and len(self.roles.failing) > 1):
            return {it for step in steps for it in (step, *step.descendants())}, set()
        last = (shown or ran)[-1]
        if not shown and self._more_ran_after(last, driver):
            return set(), set()
        failing = {it for step in shown or [last] for it in self._failing_part(step)}
        if not (self._variables(last) or self._calls_the_tree(last)):
            # It fails whenever it is reached, so the call before it should have ended the run.
            failing.update([it for it in ran[: ran.index(last)] if self._calls_the_tree(it)][-1:])
        rest = [it for it in steps[steps.index(last) + 1 :] if program.ran(it) is False]
        stays = self._rest_of_check(last, rest)
        if driver.parent and rest and re.match(r"\s*(?:return\b|Ok\()", rest[-1].text):
            stays.append(rest[-1])
        return failing | set(stays), set(rest) - set(stays)

    def _more_ran_after(self, step: Unit, driver: Unit) -> bool:
        """Statements that share a line are no steps of their own, but stay with their driver."""
        body = step.body
        later = [it.text for it in body.members if it.text[0] > step.anchor] if body else []
        path, execution = driver.outline.path, self.program.execution
        return any(
            execution.ran(path, start, end) is not False
            for start, end, _ in later
            if not any(it.span[0] <= start < it.span[1] for it in driver.children)
        )

    def _is_shown(self, unit: Unit) -> bool:
        return self.roles.clues.shows(unit.outline.path, *unit.span[:2])

    def _failing_part(self, step: Unit) -> list[Unit]:
        """All of a step, unless it only holds other steps, and the output says which fails."""
        inner = [it for it in step.children if is_statement(it) and self._is_shown(it)]
        if not inner or wording.is_check(step) or step.part not in COMPOUND:
            return [step, *step.descendants()]
        return [step, *(it for child in inner for it in self._failing_part(child))]

    def _calls_the_tree(self, unit: Unit) -> bool:
        return any(it.name in self.program.callables for it in wording.calls(unit, unit.text))

    def _rest_of_check(self, last: Unit, rest: list[Unit]) -> list[Unit]:
        """Up to the first check, then the checks of the same variables, and any cleaning up."""
        checks = [any(map(wording.is_check, (it, *it.descendants()))) for it in (last, *rest)]
        first = checks.index(True) if True in checks else 0
        stays, is_checking = rest[:first], True
        checked = {name for it in (last, *stays) for name in self._variables(it)}
        for step, is_check in zip(rest[first:], checks[first + 1 :], strict=True):
            is_checking &= is_check
            is_more = is_checking and not checked.isdisjoint(self._variables(step))
            if is_more or wording.CLEANS_UP.search(step.text.partition("(")[0]):
                stays.append(step)
        return stays

    def _variables(self, unit: Unit) -> set[str]:
        """The variables of its own function or script that it sets or reads."""
        names = {name for it in (unit, *unit.descendants()) for _, name in (*it.uses, *it.keys)}
        return {
            name
            for name in names
            if any(
                it.part in VARIABLES and scope_of(it) is scope_of(unit)
                for it in self.program.named(unit, name)
            )
        }

    def cost_of_reaching(self, unit: Unit) -> float:
        """How much further out a statement that never ran is than what holds it."""
        holder, program = unit.parent, self.program
        assert holder
        if unit.part is Part.CLAUSE:
            return 0
        earlier = unit.body.units[: unit.body.units.index(unit)] if unit.body else []
        if program.ran(holder) and (before := next(filter(program.ran, reversed(earlier)), None)):
            # After an exception the rest is sure to run. After an early return it is like an arm.
            exits = [
                it for it in before.descendants() if it.part is Part.RETURN and program.ran(it)
            ]
            is_error = all(map(wording.gives_up, exits))
            return bool(exits) * (tuning.UNTESTED_ARM if is_error else tuning.ARM)
        is_entered = wording.subject(holder.text.lstrip("} \t")) in _ALWAYS_ENTERED
        if holder.part not in COMPOUND or is_entered:
            return 0
        cost = tuning.ERROR_ARM * (self._ends_in_error(unit) and not self._expects_error)
        chain = wording.chain_of(holder)
        if program.ran(chain) is not False and not self.was_cut_short(chain):
            return cost + tuning.ARM
        if holder.part is Part.LOOP:
            return tuning.CALL  # Few loops have nothing to go through.
        rivals = 1 if _LAST_ARM.match(holder.text) else max(1, _clauses(chain))
        return cost + tuning.UNTESTED_ARM + tuning.DISPATCH * math.log2(rivals)

    def was_cut_short(self, unit: Unit) -> bool:
        """Whether an error left a statement that ran, so that some of its calls were never made."""
        ran = self.program.ran
        if unit.part in (Part.FUNCTION, Part.TYPE) or not unit.body:
            return False
        if unit.part in COMPOUND and any(ran(it) for it in unit.children if is_statement(it)):
            return False  # Its condition was decided.
        later = unit.body.units[unit.body.units.index(unit) + 1 :]
        is_last = unit.part is not Part.RETURN and any(ran(it) is False for it in later[:1])
        return is_last or self._is_shown(unit)

    def _ends_in_error(self, unit: Unit) -> bool:
        return bool(unit.body and wording.gives_up(unit.body.units[-1]))

    @functools.cached_property
    def _expects_error(self) -> bool:
        return any(
            _EXPECTS_ERROR.search(it.text) for it in self.roles.failing or self.roles.drivers
        )


_READ_BY_PROGRAMS = {
    "PATH",
    "IFS",
    "HOME",
    "LANG",
    "TZ",
    "TMPDIR",
    "LC_ALL",
    "PYTHONPATH",
    "CDPATH",
}


def _around(unit: Unit) -> str:
    """The text of the blocks around a statement, where a redirection would stand."""
    texts, holder = [], unit.parent
    while holder and holder.parent:
        texts.append(header(holder))
        holder = holder.parent
    return " ".join(texts)


def _clauses(unit: Unit) -> int:
    return sum(1 + _clauses(it) for it in unit.children if it.part is Part.CLAUSE)


def _is_guarded(unit: Unit) -> bool:
    """Whether some surviving line would notice that it no longer throws."""
    holder = unit.parent
    while holder and holder.part in COMPOUND:
        if wording.subject(holder.text) in ("try", "begin") or wording.is_check(holder):
            return True
        holder = holder.parent
    return False
