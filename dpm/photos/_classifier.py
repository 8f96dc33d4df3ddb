"""Images in, a known class or "unknown" out."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from dpm._support.choices import THRESHOLD_OPTIONS
from dpm._support.folds import make_folds
from dpm._support.kinds import saved_as
from dpm._support.state import expect, expect_array
from dpm.features import ImageVectorizer, image_list, vector_blocks
from dpm.open_set import Decisions, OpenSetClassifier, as_labels, find_classes, join_decisions
from dpm.photos._examples import Examples, join_labels, number_groups
from dpm.svm import KernelSVC


def default_estimator(preset: str) -> KernelSVC:
    """On improved Fisher vectors a linear SVM equals an RBF one, and is a fraction of its size."""
    return KernelSVC(kernel="linear") if preset in ("dense", "accurate") else KernelSVC()


def _classifier_has(method: str) -> Callable[["ImageClassifier"], bool]:
    return lambda self: hasattr(getattr(self, "classifier_", None) or self._classifier(), method)


@saved_as("image-classifier", fitted=("vectorizer_", "classifier_", "examples_"))
class ImageClassifier(ClassifierMixin, BaseEstimator):
    """Name the class of each image, or say that it is unknown.

    Images are paths, PIL images or arrays (RGB; ``uint8``, or floats in [0, 1]).

    Parameters
    ----------
    preset : {"dense", "accurate", "paper", "dinov2", "scene"}, default "dense"
        "dense" is quick and needs no weights, and "accurate" is a slower, larger and better
        version of it. "paper" is the pipeline of Papp and Szűcs. "dinov2" is by far the best,
        and needs the ``pretrained`` extra. "scene" is 162 numbers of colour and texture.
    features, encoder, mirror
        As in `dpm.features.ImageVectorizer`. A stage left at None is the preset's.
    estimator, cv, rule, false_reject_rate, unknown_share, per_class, unknown_label
        As in `OpenSetClassifier`.
    keep_vectors : bool, default False
        Keep the training images' vectors in the model, which `add_classes` needs.
    n_jobs : int, optional
        Images or folds worked on at once, as joblib tasks. By default all cores are used.
    random_state : int or RandomState, optional

    Attributes
    ----------
    vectorizer_ : ImageVectorizer
    classifier_ : OpenSetClassifier
        It takes the vectorizer's output.
    classes_ : array of shape (K,)
    unknown_label_ : str or number
    """

    def __init__(
        self,
        preset: str = "dense",
        *,
        features: Any = None,
        encoder: Any = None,
        estimator: Any = None,
        mirror: bool = False,
        cv: Any = 5,
        rule: str = "auto",
        false_reject_rate: float | None = None,
        unknown_share: float | None = None,
        per_class: bool = False,
        unknown_label: Any = None,
        keep_vectors: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.preset = preset
        self.features = features
        self.encoder = encoder
        self.estimator = estimator
        self.mirror = mirror
        self.cv = cv
        self.rule = rule
        self.false_reject_rate = false_reject_rate
        self.unknown_share = unknown_share
        self.per_class = per_class
        self.unknown_label = unknown_label
        self.keep_vectors = keep_vectors
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        images: Iterable[Any],
        y: ArrayLike,
        groups: ArrayLike | None = None,
        X_unknown: Iterable[Any] | None = None,
    ) -> Self:
        """Train on images and their labels.

        Parameters
        ----------
        images : sequence of images
        y : array of shape (n,)
        groups : array of shape (n,), optional
            Images of a group stay in one fold. Give near-duplicates the same group.
        X_unknown : sequence of images, optional
            Images of none of the classes, which become negatives for all of them.
        """
        images, labels = image_list(images), as_labels(y)
        check_consistent_length(images, labels, groups)
        strangers = None if X_unknown is None else image_list(X_unknown)
        classifier = self._classifier()
        # Mistakes in these should not cost the encoding of all photos.
        classifier._check_feasible(*find_classes(labels), strangers is not None)
        if isinstance(self.cv, Integral):
            make_folds(labels, self.cv, groups, random_state=0)
        if isinstance(classifier.estimator, KernelSVC):
            classifier.estimator._check_parameters()
        vectorizer = ImageVectorizer(
            self.preset,
            features=self.features,
            encoder=self.encoder,
            mirror=self.mirror,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
        ).fit(images + (strangers or []))
        examples = _encode(vectorizer, images, labels, groups, strangers)
        self._learn(classifier, examples, self.keep_vectors)
        self.vectorizer_ = vectorizer
        return self

    def add_classes(
        self,
        images: Iterable[Any],
        y: ArrayLike,
        groups: ArrayLike | None = None,
        X_unknown: Iterable[Any] | None = None,
    ) -> Self:
        """Learn new classes, or more images of old ones, without the old images.

        The codebook stays. The classifier and its threshold are trained again on the kept
        vectors and the new ones, so an earlier `calibrate` must be repeated. An image that the
        model already has counts once, with its new label.
        """
        check_is_fitted(self)
        if self.examples_ is None:
            raise ValueError("add_classes needs a model that was trained with keep_vectors=True")
        images, labels = image_list(images), as_labels(y)
        check_consistent_length(images, labels, groups)
        strangers = None if X_unknown is None else image_list(X_unknown)
        classifier = self._classifier()
        classes = find_classes(join_labels(self.examples_.labels, labels))
        has_unknowns = strangers is not None or self.examples_.unknown is not None
        classifier._check_feasible(*classes, has_unknowns)
        new = _encode(self.vectorizer_, images, labels, groups, strangers)
        self._learn(classifier, self.examples_.updated(new), keep=True)
        return self

    def predict(self, images: Iterable[Any]) -> np.ndarray:
        """Return each image's class, or `unknown_label_` if it is rejected."""
        return np.concatenate(self._ask("predict", images))

    def score_samples(self, images: Iterable[Any]) -> np.ndarray:
        """Return how surely each image is of a known class. Higher is surer."""
        return np.concatenate(self._ask("score_samples", images))

    def p_values(self, images: Iterable[Any]) -> np.ndarray:
        """Return the smallest `false_reject_rate` at which each image would be rejected."""
        return np.concatenate(self._ask("p_values", images))

    @available_if(_classifier_has("decision_function"))
    def decision_function(self, images: Iterable[Any]) -> np.ndarray:
        """Return the classifier's values for the K classes; for two, one favouring the second."""
        return np.concatenate(self._ask("decision_function", images))

    @available_if(_classifier_has("predict_proba"))
    def predict_proba(self, images: Iterable[Any]) -> np.ndarray:
        """Return the probabilities of the K classes, supposing that the image is known."""
        return np.concatenate(self._ask("predict_proba", images))

    def explain(self, images: Iterable[Any]) -> Decisions:
        """Return the labels, best guesses, scores, p-values and class scores, from one pass."""
        return join_decisions(self._ask("explain", images))

    def score(
        self, images: Iterable[Any], y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return Accuracy_O: a label outside `classes_` is right to be called unknown."""
        check_is_fitted(self)
        return self.classifier_.score(self.vectorizer_.transform(images), y, sample_weight)

    def set_threshold(
        self,
        *,
        false_reject_rate: float | None = None,
        unknown_share: float | None = None,
        per_class: bool = False,
    ) -> Self:
        """Move the threshold, as if the model had been fitted with these options."""
        check_is_fitted(self)
        self.classifier_.set_threshold(
            false_reject_rate=false_reject_rate, unknown_share=unknown_share, per_class=per_class
        )
        return self._adopt_threshold_options()

    def calibrate(
        self,
        images: Iterable[Any],
        y: ArrayLike,
        *,
        false_reject_rate: float | None = None,
        unknown_share: float | None = None,
        per_class: bool = False,
    ) -> Self:
        """Set the threshold anew from labelled images, as `OpenSetClassifier.calibrate` does."""
        check_is_fitted(self)
        self.classifier_.calibrate(
            self.vectorizer_.transform(images),
            y,
            false_reject_rate=false_reject_rate,
            unknown_share=unknown_share,
            per_class=per_class,
        )
        return self._adopt_threshold_options()

    @property
    def classes_(self) -> np.ndarray:
        return self.classifier_.classes_

    @property
    def unknown_label_(self) -> Any:
        return self.classifier_.unknown_label_

    def _classifier(self) -> OpenSetClassifier:
        shared = "cv", "rule", "unknown_label", "n_jobs", "random_state", *THRESHOLD_OPTIONS
        estimator = default_estimator(self.preset) if self.estimator is None else self.estimator
        return OpenSetClassifier(estimator, **{name: getattr(self, name) for name in shared})

    def _learn(self, classifier: OpenSetClassifier, examples: Examples, keep: bool) -> None:
        classifier.fit(examples.vectors, examples.labels, examples.groups, examples.unknown)
        self.classifier_, self.examples_ = classifier, examples if keep else None

    def _ask(self, method: str, images: Iterable[Any]) -> list[Any]:
        check_is_fitted(self)
        return list(map(getattr(self.classifier_, method), vector_blocks(self.vectorizer_, images)))

    def _adopt_threshold_options(self) -> Self:
        for name in THRESHOLD_OPTIONS:
            setattr(self, name, getattr(self.classifier_, name))
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags

    def _check_state(self) -> None:
        vectorizer, classifier = self.vectorizer_, self.classifier_
        expect(isinstance(vectorizer, ImageVectorizer), "a vectorizer")
        expect(isinstance(classifier, OpenSetClassifier), "an open-set classifier")
        expect(isinstance(self.examples_, Examples | None), "kept vectors or none")
        if self.examples_ is not None:
            expect_array(self.examples_.vectors, "f", (None, classifier.n_features_in_))


def _encode(
    vectorizer: ImageVectorizer,
    images: list[Any],
    labels: np.ndarray,
    groups: ArrayLike | None,
    strangers: list[Any] | None,
) -> Examples:
    unknown = None if strangers is None else vectorizer.transform(strangers)
    return Examples(vectorizer.transform(images), labels, number_groups(groups), unknown)
