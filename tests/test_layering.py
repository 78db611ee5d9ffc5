"""The import graph is layered and acyclic, and every package is small."""

import ast
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import sksynthbayes

LAYERS = [
    {"plotting", "datasets"},
    {"evaluation"},
    {"mixture"},
    {"synthesis"},
    {"analysis"},
    {"direct"},
    {"models"},
    {"inference"},
    {"privacy"},
    {"domain", "mcmc"},
    {"_utils", "exceptions"},
]
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer}
MAX_MODULE_COUNT = 12
ROOT = Path(sksynthbayes.__file__).parent


def get_module_name(path):
    parts = path.relative_to(ROOT.parent).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


PATHS = {get_module_name(path): path for path in sorted(ROOT.rglob("*.py"))}
PACKAGES = [name for name, path in PATHS.items() if path.stem == "__init__"]
TOP_LEVEL_NAMES = [name.split(".")[1] for name in PATHS if name.count(".") == 1]


@cache
def parse_imports(module):
    """Return the dotted name of everything that `module` imports, lazily or not."""
    package, names = get_module_name(PATHS[module].with_stem("__init__")), []
    for node in ast.walk(ast.parse(PATHS[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{source}.{alias.name}" for alias in node.names]
    return names


def find_defining_module(name):
    """Return the module that defines the dotted `name`, following re-exports."""
    if name in PATHS:
        return name
    module, _, attribute = name.rpartition(".")
    for imported in parse_imports(module) if module in PACKAGES else ():
        if imported.endswith(f".{attribute}"):
            return find_defining_module(imported)
    return module


def iter_import_parts(package):
    """Yield the split dotted names that a top-level package and its children import."""
    for module in PATHS:
        if module.split(".")[1:2] == [package]:
            yield from (name.split(".") for name in parse_imports(module))


def find_dependencies(package):
    imports = iter_import_parts(package)
    return {parts[1] for parts in imports if parts[0] == "sksynthbayes"} - {package}


@pytest.mark.parametrize("package", TOP_LEVEL_NAMES)
def test_packages_import_only_lower_layers(package):
    dependencies = find_dependencies(package)
    assert {name for name in dependencies if DEPTH[name] <= DEPTH[package]} == set()


def test_module_import_graph_is_acyclic():
    graph = {
        module: {*map(find_defining_module, parse_imports(module))} & PATHS.keys()
        for module in PATHS
    }
    assert "sksynthbayes.synthesis._release" in graph["sksynthbayes.mixture._estimator"]
    TopologicalSorter(graph).prepare()  # Raises CycleError, which lists the cycle.


@pytest.mark.parametrize("package", ["models", "inference"])
def test_statistical_packages_do_not_import_privacy(package):
    assert "privacy" not in find_dependencies(package)


@pytest.mark.parametrize("package", TOP_LEVEL_NAMES)
def test_opendp_is_confined_to_privacy_and_sklearn_imports_are_public(package):
    for parts in iter_import_parts(package):
        assert parts[0] != "opendp" or package == "privacy"
        assert parts[0] != "sklearn" or not any(p.startswith("_") for p in parts)


@pytest.mark.parametrize("package", TOP_LEVEL_NAMES)
def test_private_modules_of_other_packages_are_not_imported(package):
    for parts in iter_import_parts(package):
        if parts[0] == "sksynthbayes" and parts[1] != package:
            assert not any(part.startswith("_") for part in parts[2:]), parts


@pytest.mark.parametrize("package", PACKAGES)
def test_module_count_is_within_the_limit(package):
    modules = {path.stem for path in PATHS[package].parent.glob("*.py")} - {"__init__"}
    assert len(modules) <= MAX_MODULE_COUNT
