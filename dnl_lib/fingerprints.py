"""Short hashes of values, and of the code that a function or class can reach."""

import ast
import hashlib
import json
import sys
from collections import defaultdict
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, NamedTuple

from dnl_lib.components import source_file
from dnl_lib.errors import reading

EVERYTHING = "*"


def fingerprint(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def code_fingerprint(*roots: str) -> str:
    return _code_fingerprint(roots, tuple(sys.path))


@cache
def _code_fingerprint(roots: tuple[str, ...], _search_path: tuple[str, ...]) -> str:
    return fingerprint(used_code(*roots))


def used_code(*roots: str) -> dict[str, list[str]]:
    """The statements, by module, that these import paths lead to through the names they use.

    A module that is reached counts whole, except for its comments, its error messages, and those
    functions and classes that nothing reached refers to.
    """
    used: dict[str, set[str]] = defaultdict(set)
    waiting, seen = [tuple(root.rsplit(".", 1)) for root in roots], set()
    file_of = cache(source_file)
    while waiting:
        if (wanted := waiting.pop()) in seen:
            continue
        seen.add(wanted)
        module, dotted = wanted
        name, _, member = dotted.partition(".")
        if name != EVERYTHING and file_of(f"{module}.{name}"):
            waiting.append((f"{module}.{name}", member or EVERYTHING))
        if "." in module and not module.startswith("dnl_lib."):  # its package runs first
            waiting.append((module.rpartition(".")[0], ""))
        for statement in _statements(module, path) if (path := file_of(module)) else ():
            always = not statement.defines and module != "dnl_lib"  # which only forwards names
            if always or name in (statement.defines, EVERYTHING):
                used[module].add(statement.text)
                rest = f".{member}" if member and statement.defines == name else ""
                waiting += [(home, target + rest) for home, target in statement.imports]
                waiting += [(module, mention) for mention in statement.mentions]
    return {module: sorted(texts) for module, texts in used.items()}


class Statement(NamedTuple):
    text: str
    defines: str  # the name that must be used for it to count, or "" if it always counts
    mentions: list[str]  # such as `unit` or `devices.rank`
    imports: list[tuple[str, str]]  # module, name


@cache  # for the life of the process, like the imported module itself
def _statements(module: str, path: Path) -> list[Statement]:
    with reading(path):
        tree = _Quiet().visit(ast.parse(path.read_bytes()))
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    in_use = {mention.partition(".")[0] for mention in _mentions(tree)}
    statements, constants = [], 0
    for node in ast.walk(tree):  # imports anywhere, those inside functions too
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if isinstance(node, ast.ImportFrom):
                home = resolve_name("." * node.level + (node.module or ""), package)
                name, target = alias.asname or alias.name, (home, alias.name)
            else:
                name, target = alias.asname or alias.name.split(".")[0], (alias.name, EVERYTHING)
            # An import that its module never mentions is there for its side effects.
            statements.append(
                Statement(
                    f"{name} = {target}",
                    name if name in in_use or module == "dnl_lib" else "",
                    [],
                    [target],
                )
            )
    for node in tree.body:
        text = ast.unparse(node).replace('"', "'")  # Python versions quote f-strings differently
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            statements.append(Statement(text, node.name, _mentions(node), []))
        elif not isinstance(node, ast.Import | ast.ImportFrom | ast.Pass):
            constants += 1  # their order matters
            statements.append(Statement(f"{constants}: {text}", "", _mentions(node), []))
    return statements


def _mentions(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        return [f"{node.value.id}.{node.attr}"]
    if isinstance(node, ast.Name):
        return [node.id]
    return [name for child in ast.iter_child_nodes(node) for name in _mentions(child)]


class _Quiet(ast.NodeTransformer):
    """Drop what can change no result: docstrings, error messages and tables of rules."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        return ast.Raise(node.exc.func if isinstance(node.exc, ast.Call) else node.exc, None)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST | None:
        only_refuses = isinstance(node.returns, ast.Name) and node.returns.id == "Rules"
        return None if only_refuses else self.generic_visit(node)
