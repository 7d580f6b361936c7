"""Showing other people's text without letting it act."""

import re
import shlex
from collections.abc import Sequence

SHELL = ("/bin/sh", "-c")
# Controls other than tab and newline, direction overrides, and bytes that were not UTF-8.
_UNSAFE = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out escapes and undecodable bytes, so that a terminal or a page only shows them."""

    def spell(match: re.Match[str]) -> str:
        code = ord(match[0])
        return f"\\x{code & 0xFF:02x}" if code < 0x100 or code >= 0xDC80 else f"\\u{code:04x}"

    return _UNSAFE.sub(spell, text.replace("\r\n", "\n"))


def show_command(argv: Sequence[str]) -> str:
    """The command as one would type it."""
    return argv[2] if len(argv) == 3 and tuple(argv[:2]) == SHELL else shlex.join(argv)


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that nothing inside can close."""
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}{language}\n{printable(text).removesuffix(chr(10))}\n{fence}"


def code_span(text: str) -> str:
    """Markdown inline code, on one line."""
    text = printable(text).replace("\n", "\\n")
    ticks = "`" * (_longest_backticks(text) + 1)
    padding = " " if text.startswith(("`", " ")) or text.endswith(("`", " ")) else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
