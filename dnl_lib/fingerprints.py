"""Short hashes of values, and of the code that a function or class can reach."""

import ast
import hashlib
import json
import sys
from collections import defaultdict
from functools import cache
from importlib.util import resolve_name
from typing import Any, NamedTuple

from dnl_lib.components import source_file
from dnl_lib.errors import reading

EVERYTHING, ALWAYS = "*", ""
Place = tuple[str, str]  # a module, and a name in it such as `unit` or `devices.place`


class Statement(NamedTuple):
    text: str
    leads_to: list[Place]


def fingerprint(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def code_fingerprint(*roots: str) -> str:
    return fingerprint(used_code(*roots))


def used_code(*roots: str) -> dict[str, list[str]]:
    """The statements, by module, that these import paths lead to through the names they use.

    A module that is reached counts whole, except for its comments, its error messages, and those
    functions and classes that nothing reached refers to.
    """
    return _reach(roots, tuple(sys.path))


@cache
def _reach(roots: tuple[str, ...], search_path: tuple[str, ...]) -> dict[str, list[str]]:
    used: dict[str, set[str]] = defaultdict(set)
    waiting, seen = [root.rpartition(".")[::2] for root in roots], set()
    while waiting:
        if (place := waiting.pop()) in seen:
            continue
        seen.add(place)
        module, (name, _, member) = place[0], place[1].partition(".")
        statements = _statements(module, search_path)
        if name.isidentifier() and _statements(f"{module}.{name}", search_path):
            waiting.append((f"{module}.{name}", member or EVERYTHING))
        if module != "dnl_lib":  # which only forwards names
            waiting.append((module, ALWAYS))
        if "." in module and not module.startswith("dnl_lib."):  # a user's package runs first
            waiting.append((module.rpartition(".")[0], ALWAYS))
        for key in statements if name == EVERYTHING else statements.keys() & {name}:
            for text, leads_to in statements[key]:
                used[module].add(text)
                waiting += [
                    (home, f"{to}.{member}" if member and home != module else to)
                    for home, to in leads_to
                ]
    return {module: sorted(texts) for module, texts in used.items()}


@cache  # for the life of the process, like the imported module itself
def _statements(module: str, _search_path: tuple[str, ...]) -> dict[str, list[Statement]]:
    """By the name that must be used for them to count. Installed packages have none."""
    if not (path := source_file(module)):
        return {}
    with reading(path):
        tree = _Quiet().visit(ast.parse(path.read_bytes()))
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    in_use = {mention.partition(".")[0] for mention in _mentions(tree)}
    found: dict[str, list[Statement]] = defaultdict(list, {ALWAYS: []})
    for node in ast.walk(tree):  # imports anywhere, those inside functions too
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            name, target = alias.asname or alias.name.partition(".")[0], (alias.name, EVERYTHING)
            if isinstance(node, ast.ImportFrom):
                target = resolve_name("." * node.level + (node.module or ""), package), alias.name
            # An import that its module never mentions is there for its side effects.
            key = name if name in in_use or module == "dnl_lib" else ALWAYS
            found[key].append(Statement(f"{name} = {target}", [target]))
    for node in tree.body:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            # A decorator may register what it decorates, so that counts even if it is not named.
            named = isinstance(node, ast.FunctionDef | ast.ClassDef)
            registered = named and node.decorator_list and not module.startswith("dnl_lib")
            key = node.name if named and not registered else ALWAYS
            text = ast.unparse(node).replace('"', "'")  # Python versions quote f-strings their way
            found[key].append(
                Statement(f"{len(found[key])}: {text}", [(module, m) for m in _mentions(node)])
            )
    return found


def _mentions(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        return [f"{node.value.id}.{node.attr}"]
    if isinstance(node, ast.Name):
        return [node.id]
    return [*{name for child in ast.iter_child_nodes(node) for name in _mentions(child)}]


class _Quiet(ast.NodeTransformer):
    """Drop what can change no result: docstrings, error messages and tables of rules."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        return ast.Raise(node.exc.func if isinstance(node.exc, ast.Call) else node.exc, None)

    def visit_keyword(self, node: ast.keyword) -> ast.AST | None:
        return (
            None if node.arg in ("depth_region", "normals_truth") else node
        )  # words, in an `About`

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST | None:
        only_refuses = isinstance(node.returns, ast.Name) and node.returns.id in ("Rules", "Reason")
        return None if only_refuses else self.generic_visit(node)
