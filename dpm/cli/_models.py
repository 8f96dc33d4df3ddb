"""What the commands need from either kind of photo model: open-set or rare-class."""

from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np

import dpm
from dpm._support.choices import THRESHOLD_OPTIONS


class Answer(NamedTuple):
    """All that a model says about one photo."""

    label: Any
    best_guess: Any
    score: float
    p_value: float | None
    class_scores: dict[Any, float]

    def ranking(self, top_k: int) -> list[tuple[Any, float]]:
        """Return the likeliest classes with their scores, the best guess first."""
        scores = self.class_scores
        order = sorted(scores, key=lambda name: (name != self.best_guess, -scores[name]))
        return [(name, scores[name]) for name in order[:top_k]]


def is_rare(model: Any) -> bool:
    """Tell a rare-class model from an open-set one."""
    return isinstance(model, dpm.RareImageClassifier)


def open_model(path: str, args: Namespace) -> Any:
    """Load a photo model, and apply this run's threshold and computing options to it."""
    model = load_photo_model(path, args)
    if threshold := threshold_options(args):
        model.set_threshold(**threshold)
    return model


def load_photo_model(path: str, args: Namespace) -> Any:
    """Load a photo model, to run as `args` ask rather than as on the machine that trained it."""
    model = dpm.load(path)
    if not isinstance(model, dpm.ImageClassifier | dpm.RareImageClassifier):
        raise ValueError(
            f"{path}: this {type(model).__name__} does not classify photos; "
            "use it from Python, with dpm.load"
        )
    if is_rare(model) and (threshold_options(args) or args.command in ("train", "calibrate")):
        raise ValueError(f"{path}: a rare-class model cannot be changed; train a new one")
    _set_computing(model, args.jobs, args.device)
    return model


def save_photo_model(model: Any, path: str) -> None:
    """Save a photo model without this run's computing options, which suit this machine only."""
    _set_computing(model, n_jobs=None, device=None)
    dpm.save(model, path)


def _set_computing(model: Any, n_jobs: int | None, device: str | None) -> None:
    model.n_jobs = model.vectorizer_.n_jobs = model.classifier_.n_jobs = n_jobs
    for features in (model.features, model.vectorizer_.features_):
        if isinstance(features, dpm.features.PretrainedEmbedding):
            features.device = device


def threshold_options(args: Namespace) -> dict[str, Any]:
    """Return the threshold options that were given, as the library names them."""
    return {name: getattr(args, name) for name in THRESHOLD_OPTIONS if getattr(args, name)}


def answer(model: Any, vectors: np.ndarray) -> list[Answer]:
    """Decide on encoded photos."""
    p_values = [None] * len(vectors)
    if is_rare(model):
        labels = guesses = model.classifier_.predict(vectors)
        margin = model.classifier_.decision_function(vectors)
        class_scores = np.column_stack([-margin, margin])
        scores = class_scores[:, model.classes_.tolist().index(model.pos_label_)]
    else:
        labels, guesses, scores, known_p_values, class_scores = model.classifier_.explain(vectors)
        if known_p_values is not None:
            p_values = known_p_values.tolist()
    by_class = [
        dict(zip(model.classes_.tolist(), row, strict=True)) for row in class_scores.tolist()
    ]
    return list(map(Answer, labels.tolist(), guesses.tolist(), scores.tolist(), p_values, by_class))


def folder_labels(model: Any, folders: list[str]) -> np.ndarray:
    """Match folder names to a model's classes, which are numbers if Python gave it numbers."""
    classes = {str(name): name for name in model.classes_.tolist()}
    folded = {name.casefold(): name for name in classes}
    for folder in sorted(set(folders) - classes.keys()):
        if (meant := folded.get(folder.casefold())) is not None:
            raise ValueError(
                f"the folder {folder!r} differs only in case from the model's class {meant!r}; "
                "give it that name, or quite another"
            )
    labels = [classes.get(folder, folder) for folder in folders]
    return np.array(labels, dtype=None if len(set(map(type, labels))) == 1 else object)


def describe_threshold(model: Any) -> str:
    """Say in words how an open-set model decides."""
    model = getattr(model, "classifier_", model)
    if model.false_reject_rate is not None:
        scope = "each class" if model.per_class else "known photos"
        return f"rejects at most {100 * model.false_reject_rate:g}% of {scope}"
    if model.unknown_share is not None:
        return f"best when {100 * model.unknown_share:g}% of photos are unknown"
    return f"rule {model.rule_}"
