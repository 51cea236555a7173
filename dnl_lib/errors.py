"""Mistakes that a user can mend, each said in one line."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

# What must hold, each under the message to give if it does not.
Rules = dict[str, bool]
Reason = str  # why something is refused. Functions that give only these are in no run's identity.


class DnlError(ValueError):
    """A problem that the user can mend; the message says what and where."""


class DiskFull(DnlError):
    """Unlike other problems, it stops every run."""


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
def writing(path: Path) -> Iterator[None]:
    """Name the file when it cannot be written. Libraries report a full disk in many ways."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        if "No space left" in str(error) or "requested and" in str(error):  # the latter is NumPy's
            raise DiskFull(
                f"Cannot write {path}: No space left. `dnl clean` frees some."
            ) from error
        if isinstance(error, OSError):
            raise DnlError(f"Cannot write {path}: {error.strerror or error}") from error
        raise


@contextmanager
def within(place: object) -> Iterator[None]:
    """Say where a mistake was made."""
    try:
        yield
    except DnlError as error:
        raise type(error)(f"{place}: {error}") from None
