"""``dpm edit``: change a model without its old photos."""

from argparse import Namespace
from typing import Any

import dpm
from dpm.cli._console import count, print_quality
from dpm.cli._models import editor_of, labels_to_teach, load_model, takes_photos
from dpm.cli._samples import rows_for
from dpm.io import check_writable, find_images, printable


def run(args: Namespace) -> None:
    output = args.model if args.output is None else args.output
    model = load_model(args.model, args)
    editor = editor_of(model, args.model)
    check_writable(output)
    if args.remove:
        editor.remove_classes(labels_to_teach(model, args.remove).tolist())
    if args.forget:
        editor.remove_examples([item for path in args.forget for item in _items(model, path)])
    if args.rename:
        editor.rename_classes(_renamings(model, args.rename))
    dpm.save(model, output)
    kept = count(len(model.examples_.keys), "photo" if takes_photos(model) else "row")
    print(printable(f"Saved {output}: {count(len(model.classes_), 'class')} from {kept}."))
    print_quality(model)


def _items(model: Any, path: str) -> Any:
    return find_images(path) if takes_photos(model) else rows_for(model, path).rows


def _renamings(model: Any, pairs: list[str]) -> dict[object, str]:
    """Split each OLD=NEW, where OLD may itself hold an equals sign."""
    classes = {str(name): name for name in model.classes_.tolist()}
    new_names: dict[object, str] = {}
    for pair in pairs:
        fits = [name for name in classes if pair.startswith(f"{name}=")]
        old = max(fits, key=len, default=pair.partition("=")[0])
        if not (new := pair[len(old) + 1 :]):
            raise ValueError(f"--rename takes OLD=NEW, got {pair!r}")
        if new_names.setdefault(classes.get(old, old), new) != new:
            raise ValueError(f"--rename gives {old!r} two new names")
    # New names are text, and a model's classes are all text or all numbers.
    return {name: text for text, name in classes.items()} | new_names
