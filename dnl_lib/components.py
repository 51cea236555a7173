"""Find a loss, trunk, network or data set: ours by its file's name, a user's by import path."""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from dnl_lib.errors import DnlError, require


def source_file(module: str) -> Path | None:
    """The file of one of our modules or of the user's own. Installed packages have none."""
    if module.partition(".")[0] == "dnl_lib":
        folders = [Path(__file__).parents[1]]
    else:
        library = Path(pkgutil.__file__).parent
        folders = [Path(entry).absolute() for entry in sys.path if not entry.endswith("-packages")]
        folders = [folder for folder in folders if not folder.is_relative_to(library)]
    stems = [folder.joinpath(*module.split(".")) for folder in folders]
    files = (file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py")))
    return next(filter(Path.is_file, files), None)


def module_of(package: str, name: str, what: str) -> Any:
    """`dnl_lib.<package>.<name>`, or the user's module if the name has a dot."""
    if "." in name:
        return _own_module(name, what)
    folder = Path(__file__).parent.joinpath(*package.split("."))
    require(name, [module.name for module in pkgutil.iter_modules([str(folder)])], what)
    return import_module(f"dnl_lib.{package}.{name}")


def import_path(package: str, name: str, what: str) -> str:
    """Where a component is defined. A file of ours names its component first in `__all__`."""
    if "." in name:
        return name
    module = module_of(package, name, what)
    require(name, [name] if hasattr(module, "__all__") else [], what)
    return f"{module.__name__}.{module.__all__[0]}"


def find(package: str, name: str, what: str) -> Any:
    home, _, member = import_path(package, name, what).rpartition(".")
    module = _own_module(home, what)
    require(member, vars(module), f"{what} in {home}")
    return getattr(module, member)


def _own_module(name: str, what: str) -> Any:
    """Model files name their components, so nothing is imported from installed packages."""
    if name != "__main__" and not (all(name.split(".")) and source_file(name)):
        raise DnlError(f"Unknown {what}: {name} is no file in the checkout or on PYTHONPATH")
    return import_module(name)
