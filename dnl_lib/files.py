"""Safe reading and writing of files, and fingerprints of values and code."""

import ast
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from ruamel.yaml import YAML

from dnl_lib import DnlError

PACKAGE = Path(__file__).parent


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{fingerprint(path.name)}.partial")  # short, whatever the name
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise DnlError(f"Cannot write {path}: {error.strerror or error}") from error
    finally:
        if scratch.exists():
            scratch.unlink()


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Name the file in whatever its parser raises."""
    try:
        yield
    except DnlError:
        raise
    except Exception as error:
        raise DnlError(f"Cannot read {name}: {error}") from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes from writing `folder`. The lock dies with its process."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder.with_name(f".{folder.name}.lock")).acquire(timeout=0)
    except Timeout:
        raise DnlError(f"Another process is writing {folder}. Let it finish first.") from None
    with lock:
        yield


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, sort_keys=True) + "\n")


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def read_yaml(path: Path) -> Any:
    """Read YAML 1.2, as DVC does: `1e-5` is a number."""
    with reading(path):
        return YAML(typ="safe").load(path)


def list_lines(data: bytes) -> list[str]:
    """The entries of a list file, whatever its line ends, byte-order mark and stray spaces."""
    return [line.strip() for line in data.decode("utf-8-sig").splitlines() if line.strip()]


def fingerprint(*values: Any) -> str:
    text = json.dumps(values, sort_keys=True, default=os.fspath)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def code_fingerprint(*patterns: str) -> str:
    """Fingerprint of the package's modules that match, blind to comments and docstrings."""
    return fingerprint([_code(path) for p in patterns for path in sorted(PACKAGE.glob(f"{p}.py"))])


@cache
def _code(path: Path) -> str:
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = None
    return ast.unparse(tree).replace('"', "'")  # Python versions quote f-strings differently
