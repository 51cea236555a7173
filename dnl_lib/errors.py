"""Mistakes that a user can mend, each said in one line."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

# What must hold, each under the message to give if it does not.
Rules = dict[str, bool]


class DnlError(ValueError):
    """A problem that the user can mend; the message says what and where."""


def enforce(rules: Rules) -> None:
    if broken := [rule for rule, holds in rules.items() if not holds]:
        raise DnlError("; ".join(broken))


def require(name: str, known: Collection[str], what: str) -> None:
    if name not in known:
        raise DnlError(
            f"Unknown {what}: {name}."
            + "".join(f" Did you mean {near}?" for near in get_close_matches(name, known, 1))
        )


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Name the file in whatever its parser raises."""
    try:
        yield
    except DnlError:
        raise
    except Exception as error:
        raise DnlError(f"Cannot read {name}: {' '.join(str(error).split())}") from error


@contextmanager
def within(place: object) -> Iterator[None]:
    """Say where a mistake was made."""
    try:
        yield
    except DnlError as error:
        raise DnlError(f"{place}: {error}") from None
