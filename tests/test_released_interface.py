"""A program or a script that was written against a release still works. Additions are free."""

import json
from pathlib import Path
from pkgutil import resolve_name

import pytest
from make_model_files import MODELS
from record_interface import describe, describe_commands

import dpm

RECORDS = sorted((Path(__file__).parent / "interfaces").glob("*.json"))
POSITIONAL = ("positional_only", "positional_or_keyword")
# For each way of taking values, the ways that accept the same command lines.
NO_STRICTER = {None: (None, "?", "+", "*"), "?": ("?", "*"), "+": ("+", "*"), "*": ("*",), 0: (0,)}


@pytest.fixture(params=RECORDS, ids=lambda path: path.stem)
def record(request):
    return json.loads(request.param.read_text())


def broken_calls(old, new):
    """The ways in which a call that suited the `old` parameters fails or changes with the `new`."""
    order, now = [name for name, kind, _ in new if kind in POSITIONAL], {p[0]: p for p in new}
    for place, (name, kind, default) in enumerate(old):
        if name not in now:
            yield f"lost the parameter {name}"
        elif kind in POSITIONAL and order[place : place + 1] != [name]:
            yield f"no longer takes {name} in place {place}"
        elif now[name][1] not in (kind, "positional_or_keyword"):
            yield f"takes {name} in another way"
        elif default is not None and now[name][2] != default:
            yield f"changed the default of {name} from {default} to {now[name][2]}"
    for name in now.keys() - {name for name, _, _ in old}:
        if now[name][2] is None and not now[name][1].startswith("var_"):
            yield f"requires the new parameter {name}"


def broken_name(path, old):
    try:
        new = describe(resolve_name(path))
    except (AttributeError, ImportError):
        yield "is gone"
        return
    yield from broken_calls(old.get("parameters", []), new.get("parameters", []))
    for group in ("bases", "attributes"):
        yield from (f"lost {name}" for name in old.get(group, []) if name not in new[group])
    if old.get("unpacks to") not in (None, new.get("unpacks to")):
        yield "unpacks differently"


def broken_command(old, new):
    if new is None:
        yield "is gone"
        return
    before, now = (dict(enumerate(each["positionals"])) | each["flags"] for each in (old, new))
    for name, was in before.items():
        if name not in now:
            yield f"lost the argument {name}"
        elif now[name]["values"] not in NO_STRICTER[was["values"]]:
            yield f"takes other values for {name}"
        elif now[name]["choices"] and not set(was["choices"] or [None]) <= {*now[name]["choices"]}:
            yield f"has fewer choices for {name}"
        elif was["default"] not in (None, now[name]["default"]):
            yield f"changed the default of {name}"
    for name, facts in now.items():
        if facts["required"] and not before.get(name, {}).get("required"):
            yield f"now requires {name}"


def test_every_released_name_takes_the_same_calls(record):
    names = {path: old for path, old in record.items() if "flags" not in old}
    assert not [
        f"{path} {fault}" for path, old in names.items() for fault in broken_name(path, old)
    ]


def test_every_released_command_takes_the_same_arguments(record):
    commands = describe_commands()
    assert not [
        f"{path} {fault}"
        for path, old in record.items()
        if "flags" in old
        for fault in broken_command(old, commands.get(path))
    ]


def test_loaded_models_have_their_documented_attributes(record):
    by_class = {path.rpartition(".")[2]: facts.get("attributes") for path, facts in record.items()}
    pending = [dpm.load(file) for file in MODELS.rglob("*.dpm")]
    seen, present = set(), set()
    while pending:
        model = pending.pop()
        kind = type(model).__name__
        seen.add(kind)
        for name in by_class.get(kind) or []:
            if hasattr(model, name):  # Some go with one option only.
                present.add((kind, name))
                pending.append(getattr(model, name))
    assert present == {(kind, name) for kind in seen for name in by_class.get(kind) or []}


@pytest.mark.parametrize(
    "changed",
    [
        lambda b, a, *, c=1: None,
        lambda a, *, b, c=1: None,
        lambda a, b: None,
        lambda a, b, *, c=2: None,
        lambda a, b, *, c: None,
        lambda a, b, *, c=1, d: None,
    ],
)
def test_a_broken_signature_is_noticed(changed):
    released = describe(lambda a, b, *, c=1: None)["parameters"]
    grown = describe(lambda a, b=0, c=1, *, d=2: None)["parameters"]
    assert not list(broken_calls(released, grown))
    assert list(broken_calls(released, describe(changed)["parameters"]))
