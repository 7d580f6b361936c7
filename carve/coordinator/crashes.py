"""When a failure is a crash whose output does not say where, so that its stack has to."""

import re

from carve.oracle.fingerprint import Fingerprint
from carve.oracle.observation import Observation

# SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE and SIGSEGV.
_SIGNALS = (4, 5, 6, 7, 8, 11)
# How shells, make and test runners tell of a child that one of them has ended.
_TOLD = re.compile(
    r"SIG(?:SEGV|ABRT|BUS|FPE|ILL|TRAP)|Seg(?:mentation f|F)ault|[Aa]borted|Bus error|Illegal"
    r"|Floating.point exception|Exception: Numerical|Trace/breakpoint|core dumped"
    rf"|(?:signal:? |(?<![\w.])-)(?:{'|'.join(map(str, _SIGNALS))})\b"
    rf"|\b(?:{'|'.join(str(128 + number) for number in _SIGNALS)})\b"
)
_NAME_THE_FUNCTION = ("sanitizer", "assert")


def needs_stack(fingerprint: Fingerprint | None, seen: Observation) -> bool:
    """A false alarm costs nothing: the runs that follow show whether anything crashed."""
    if fingerprint is None or fingerprint.failure.tool in _NAME_THE_FUNCTION:
        return False
    # What is said of another test's crash is no part of this failure.
    said = fingerprint.words if fingerprint.failure.test else seen.excerpt
    status = seen.status or 0
    return -status in _SIGNALS or status - 128 in _SIGNALS or bool(_TOLD.search(said))
