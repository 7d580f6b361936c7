"""What the runners for JavaScript share."""

from carve.oracle.suite import TestChoice, escaped

FILES = (
    r"(?:[._-](?:test|spec)|(?:^|/)(?:(?:__tests__|tests?|spec)/.*|test(?:-.*)?))\.[cm]?[jt]sx?$"
)


def name_filter(option: str, choice: TestChoice) -> list[str]:
    """The runners match a regex against a test's title, with those of its groups before it."""
    names = (escaped(name).replace(" > ", " (?:> )?") for name in choice.names)
    return [f"{option}=(?:^| )(?:{'|'.join(names)})$"] if choice.names else []
