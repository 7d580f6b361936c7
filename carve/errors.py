"""The errors that users see."""


class CarveError(Exception):
    """Bad input or a refusal. The message names the cause, and the command line exits 2."""

    status = "refused"


class NoFailure(CarveError):
    """The command does not show the failure, so there is nothing to work on."""

    status = "no_failure"
