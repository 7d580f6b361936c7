"""What is known of whether a result still holds the cause of its failure."""

import enum


class Cause(enum.StrEnum):
    PROVEN = "proven"
    KEPT = "kept"
    UNCHECKED = "unchecked"

    def explain(self) -> str:
        return {
            Cause.PROVEN: "the result passes once one known change is taken out",
            Cause.KEPT: "only what the failure does not depend on was cut",
            Cause.UNCHECKED: "the failure is the same, but the fault behind it may have been cut",
        }[self]
