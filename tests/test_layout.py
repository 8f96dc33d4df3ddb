"""Packages are entered by their front doors. import-linter holds the order of the layers."""

import ast
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = sorted((ROOT / "dpm").rglob("*.py"))


def imported_modules(source):
    for node in ast.walk(ast.parse(source.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def trespasses(source):
    """The imports that reach a private name in a package which `source` is not inside."""
    home = source.relative_to(ROOT).parts[:-1]
    for name in imported_modules(source):
        parts = tuple(name.split("."))
        private = [depth for depth, part in enumerate(parts) if part.startswith("_")]
        if parts[0] == "dpm" and any(parts[:depth] != home[:depth] for depth in private):
            yield name


def test_no_package_imports_anothers_private_module():
    found = {str(source): names for source in SOURCES if (names := list(trespasses(source)))}
    assert found == {}


def test_at_most_two_helpers_lie_loose_at_the_top():
    assert len([path for path in (ROOT / "dpm").glob("*.py") if path.name[:2] != "__"]) <= 2
