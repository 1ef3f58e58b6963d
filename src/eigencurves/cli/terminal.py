"""What the command says while it works and when it fails."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str], None]

_FLAGS = {"n_components": "--components"} | {
    name: f"--{name}" for name in ("alpha", "period", "penalty", "noise", "domain", "robust")
}
_SETTING = re.compile(r"`({0})`|\b({0})=(?:'(\w+)')?".format("|".join(_FLAGS)))
_FOR_PROGRAMMERS = re.compile(r" \((n_samples=1|n_features=1|\w+=\w* in Python)\)")


@contextmanager
def progress() -> Iterator[Progress]:
    """A function that shows the current step, on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda step: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Starting") as status:
        yield lambda step: status.update(Text(printable(step)))


def with_flags(message: str) -> str:
    """A message of the library, with its arguments called by their flags."""

    def flag(match: re.Match[str]) -> str:
        quoted, assigned, word = match.groups()
        return _FLAGS[quoted] if quoted else f"{_FLAGS[assigned]} {word or ''}"

    return _SETTING.sub(flag, _FOR_PROGRAMMERS.sub("", message))


def printable(text: str) -> str:
    """One line, without the control characters that a file could send to the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def tell_error(message: str) -> None:
    print(f"error: {printable(with_flags(message))}", file=sys.stderr)
