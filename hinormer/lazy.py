"""Public names that are imported on first use, since torch, pandas and scikit-learn each take a second or more."""

import ast
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any


def lazy_names(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. They offer what it imports under `if TYPE_CHECKING:`.

    So each name is listed once, and editors and type checkers read the same list.
    """

    @cache
    def sources() -> dict[str, str]:
        tree = ast.parse(Path(str(sys.modules[package].__file__)).read_bytes())
        guarded = (line for block in tree.body if isinstance(block, ast.If) for line in block.body)
        imports = (line for line in guarded if isinstance(line, ast.ImportFrom))
        return {alias.name: str(line.module) for line in imports for alias in line.names}

    def find(name: str) -> Any:
        if name == "__all__":
            return sorted(name for name in sources() if name[0] != "_")
        if name not in sources():
            raise AttributeError(f"module '{package}' has no attribute '{name}'")
        if sources()[name] == package:
            return import_module(f"{package}.{name}")
        return getattr(import_module(sources()[name]), name)

    return find, lambda: sorted(sources())
