"""What import-linter's contracts in pyproject.toml cannot say."""

from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import grimp
import pytest

import hinormer

ROOT = Path(hinormer.__file__).parents[1]
LAZY = sorted(
    ".".join(path.parent.relative_to(ROOT).parts)
    for path in ROOT.glob("hinormer/**/__init__.py")
    if "lazy_names(" in path.read_text(encoding="utf-8")
)


@pytest.mark.parametrize("for_types_too", [False, True])
def test_no_modules_import_each_other_even_inside_functions(for_types_too):
    graph = grimp.build_graph("hinormer", "app", cache_dir=None, exclude_type_checking_imports=not for_types_too)
    if for_types_too:  # a task hands itself to the plain model
        graph.remove_import(importer="hinormer.tasks.evaluation.plain_model", imported="hinormer.tasks.nodes")
    TopologicalSorter({name: graph.find_modules_directly_imported_by(name) for name in graph.modules}).prepare()


@pytest.mark.parametrize("name", LAZY)
def test_a_package_offers_each_name_that_it_lists_and_no_other(name):
    package = import_module(name)
    assert dir(package)
    for public in dir(package):
        # A submodule of the same name would take its place, once something had imported that.
        assert getattr(package, public) is package.__getattr__(public)
    with pytest.raises(AttributeError, match=f"'{name}' has no attribute 'nothing'"):
        package.nothing  # noqa: B018
