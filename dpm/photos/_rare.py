"""Images in, "the rare class" or "anything else" out."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from dpm._support.kinds import saved_as
from dpm._support.state import expect
from dpm.features import ImageVectorizer, image_list, vector_blocks
from dpm.rare_class import RareClassEnsemble


def default_estimator(preset: str) -> RareClassEnsemble:
    """Only scene features differ in scale. Linear members keep Fisher models small."""
    if preset in ("dense", "accurate"):
        return RareClassEnsemble(kernel="linear", standardize=False)
    return RareClassEnsemble(standardize=preset == "scene")


@saved_as("rare-image-classifier", fitted=("vectorizer_", "classifier_"))
class RareImageClassifier(ClassifierMixin, BaseEstimator):
    """Find the images of one rare class among many others.

    Images are paths, PIL images or arrays (RGB; ``uint8``, or floats in [0, 1]).

    Parameters
    ----------
    preset : {"scene", "dense", "accurate", "paper", "dinov2"}, default "scene"
        "scene" is the 162 colour and texture moments of Yan et al. The next three are Fisher
        vectors, and "dinov2" needs the ``pretrained`` extra; see `ImageClassifier`.
    features, encoder
        As in `dpm.features.ImageVectorizer`. A stage left at None is the preset's.
    estimator : RareClassEnsemble, optional
        By default one that suits the preset. Where its `pos_label`, `n_jobs` or `random_state`
        is None, it takes this model's.
    pos_label : label, optional
        The rare class. By default the less frequent one.
    n_jobs : int, optional
        Images or members worked on at once, as joblib tasks. By default all cores are used.
    random_state : int or RandomState, optional

    Attributes
    ----------
    vectorizer_ : ImageVectorizer
    classifier_ : RareClassEnsemble
        It takes the vectorizer's output.
    classes_ : array of shape (2,)
    pos_label_ : label
    """

    def __init__(
        self,
        preset: str = "scene",
        *,
        features: Any = None,
        encoder: Any = None,
        estimator: RareClassEnsemble | None = None,
        pos_label: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.preset = preset
        self.features = features
        self.encoder = encoder
        self.estimator = estimator
        self.pos_label = pos_label
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, images: Iterable[Any], y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Train on images with two labels. Give near-duplicates the same entry in `groups`."""
        images, labels = image_list(images), column_or_1d(y)
        check_consistent_length(images, labels, groups)
        classifier = self._classifier()
        # Mistakes in these should not cost the encoding of all photos.
        classifier._check_parameters()
        classifier._find_positives(labels)
        vectorizer = ImageVectorizer(
            self.preset,
            features=self.features,
            encoder=self.encoder,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
        )
        classifier.fit(vectorizer.fit_transform(images), labels, groups)
        self.vectorizer_, self.classifier_ = vectorizer, classifier
        return self

    def predict(self, images: Iterable[Any]) -> np.ndarray:
        """Return each image's label."""
        return self._ask("predict", images)

    def decision_function(self, images: Iterable[Any]) -> np.ndarray:
        """Return each image's distance from the threshold, positive for ``classes_[1]``."""
        return self._ask("decision_function", images)

    def predict_proba(self, images: Iterable[Any]) -> np.ndarray:
        """Return a column for each of `classes_`, with one half at the threshold."""
        return self._ask("predict_proba", images)

    @property
    def classes_(self) -> np.ndarray:
        return self.classifier_.classes_

    @property
    def pos_label_(self) -> Any:
        return self.classifier_.pos_label_

    def _classifier(self) -> RareClassEnsemble:
        estimator = default_estimator(self.preset) if self.estimator is None else self.estimator
        if not isinstance(estimator, RareClassEnsemble):
            raise ValueError(f"estimator must be a RareClassEnsemble, got {estimator!r}.")
        if None not in (self.pos_label, estimator.pos_label) and (
            self.pos_label != estimator.pos_label
        ):
            raise ValueError(
                f"pos_label is {self.pos_label!r}, but the estimator's is {estimator.pos_label!r}."
            )
        inherited = ("pos_label", "n_jobs", "random_state")
        unset = [name for name in inherited if getattr(estimator, name) is None]
        return clone(estimator).set_params(**{name: getattr(self, name) for name in unset})

    def _ask(self, method: str, images: Iterable[Any]) -> np.ndarray:
        check_is_fitted(self)
        answer = getattr(self.classifier_, method)
        return np.concatenate([answer(block) for block in vector_blocks(self.vectorizer_, images)])

    def _check_state(self) -> None:
        expect(isinstance(self.vectorizer_, ImageVectorizer), "a vectorizer")
        expect(isinstance(self.classifier_, RareClassEnsemble), "a rare-class ensemble")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        tags.classifier_tags.multi_class = False
        return tags
