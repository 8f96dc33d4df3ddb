"""The settings that belong to the machine on which a model runs, and not to the model."""

from typing import Any

from dpm.photos._base import PhotoClassifier


def run_with(model: Any, *, n_jobs: int | None, device: str | None) -> None:
    """Tell every stage of a fitted model how many tasks to run at once, and on which device."""
    model.n_jobs = n_jobs
    if not isinstance(model, PhotoClassifier):
        return
    model.vectorizer_.n_jobs = model.classifier_.n_jobs = n_jobs
    for view in model.vectorizer_.views_:
        if "device" in view.features.get_params():
            view.features.set_params(device=device)
