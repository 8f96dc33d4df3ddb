"""``dpm edit``: change a model without its old photos."""

from argparse import Namespace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

import dpm
from dpm.cli._console import count, note, print_quality
from dpm.cli._models import as_new_class, editor_of, labels_to_teach, load_model, takes_photos
from dpm.cli._samples import rows_for
from dpm.io import check_writable, find_photo_files, listing, printable
from dpm.photos import recognise_training_samples


def run(args: Namespace) -> None:
    output = args.model if args.output is None else args.output
    model = load_model(args.model, args)
    editor = editor_of(model, args.model)
    check_writable(output)
    if args.remove:
        editor.remove_classes(labels_to_teach(model, args.remove).tolist())
    if args.forget:
        before = model.examples_
        editor.remove_examples([item for path in args.forget for item in _items(model, path)])
        if takes_photos(model):  # A path whose file is gone was matched by its last parts only.
            gone = before.names[~np.isin(before.keys, model.examples_.keys)]
            if names := [name for name in gone.tolist() if name]:
                note(f"forgetting {listing(names)}")
    if args.rename:
        editor.rename_classes(_renamings(model, args.rename))
    dpm.save(model, output)
    kept = count(len(model.examples_.keys), "photo" if takes_photos(model) else "row")
    print(printable(f"Saved {output}: {count(len(model.classes_), 'class')} from {kept}."))
    print_quality(model)


def _items(model: Any, path: str) -> Any:
    """What to forget. A folder may also hold photos that were skipped in training, or are new."""
    if not takes_photos(model):
        return rows_for(model, path).rows
    if not Path(path).is_dir():
        return [path]
    photos = find_photo_files(path)
    if not (photos and (is_used := recognise_training_samples(model, photos)).any()):
        raise ValueError(f"{path} holds none of the model's training photos")
    if not is_used.all():
        note(f"{path}: passing over {count(int((~is_used).sum()), 'file')} that the model lacks")
    return compress(photos, is_used)


def _renamings(model: Any, pairs: list[str]) -> dict[object, Any]:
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
    numbers = {old: as_new_class(model, new) for old, new in new_names.items()}
    if isinstance(model.classes_[0], str) or not any(isinstance(n, str) for n in numbers.values()):
        return numbers
    # A model's classes are all text or all numbers.
    return {name: text for text, name in classes.items()} | new_names
