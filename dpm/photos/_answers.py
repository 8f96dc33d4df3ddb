"""A model's answers one sample at a time, for callers that go on past an unreadable photo."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from dpm._support.rows import blocks
from dpm.io import ImageError
from dpm.photos._base import PhotoClassifier
from dpm.photos._rare import explain_rare
from dpm.rare_class import RareClassEnsemble

_BLOCK = 32  # Photos decided together: few enough that answers appear steadily.


class Answer(NamedTuple):
    """All that a model says about one sample."""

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


def split_answers(decisions: Any, classes: np.ndarray) -> Iterator[Answer]:
    """Yield the rows of a `Decisions` or a `Triage`."""
    names, p_values = classes.tolist(), decisions.p_value
    columns = decisions.label.tolist(), decisions.best_guess.tolist(), decisions.score.tolist()
    for row, (label, guess, score) in enumerate(zip(*columns, strict=True)):
        class_scores = dict(zip(names, decisions.class_scores[row].tolist(), strict=True))
        p_value = None if p_values is None else float(p_values[row])
        yield Answer(label, guess, score, p_value, class_scores)


def answer_each(model: Any, images: Any) -> Iterator[Answer | ImageError]:
    """Yield the model's answer or the error for each photo or row, in constant memory."""
    if not isinstance(model, PhotoClassifier):
        explain = (
            partial(explain_rare, model) if isinstance(model, RareClassEnsemble) else model.explain
        )
        for rows in blocks(images, 16 * len(model.classes_)):
            yield from split_answers(explain(images[rows]), model.classes_)
        return
    results = model.vectorizer_.transform_each(images)
    while block := list(islice(results, _BLOCK)):
        vectors = [vector for vector in block if not isinstance(vector, ImageError)]
        answers: Iterator[Answer] = iter(())
        if vectors:
            answers = split_answers(model._explain_vectors(np.stack(vectors)), model.classes_)
        for result in block:
            yield result if isinstance(result, ImageError) else next(answers)
