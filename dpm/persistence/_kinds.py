"""The allow-list: the only classes that a model file can name.

A kind's name is part of the file format and never changes. Its class may move or be renamed.
"""

from importlib import import_module

KINDS = {
    "image-classifier": "dpm.image_classifier.ImageClassifier",
    "examples": "dpm._examples.Examples",
    "image-vectorizer": "dpm.features.ImageVectorizer",
    "fisher-encoder": "dpm.features.FisherEncoder",
    "diagonal-gmm": "dpm.features.DiagonalGMM",
    "pretrained-embedding": "dpm.features.PretrainedEmbedding",
    "open-set-classifier": "dpm.open_set.OpenSetClassifier",
    "double-probability-model": "dpm.open_set.DoubleProbabilityModel",
    "score-tables": "dpm.open_set._tables.ScoreTables",
    "known-score": "dpm.open_set._score.KnownScore",
    "calibration": "dpm.open_set._threshold.Calibration",
    "distance-space": "dpm.open_set._space.Space",
    "references": "dpm.open_set._neighbours.References",
    "centres": "dpm.open_set._centres.Centres",
    "kernel-svc": "dpm.svm.KernelSVC",
    "rare-image-classifier": "dpm.rare_image_classifier.RareImageClassifier",
    "rare-class-ensemble": "dpm.rare_class.RareClassEnsemble",
    "majority-vote": "dpm.rare_class._combiners.MajorityVote",
    "sum-rule": "dpm.rare_class._combiners.SumRule",
    "top-svm": "dpm.rare_class._combiners.TopSVM",
    "gater": "dpm.rare_class._combiners.Gater",
    "standardizer": "dpm.rare_class._features.Standardizer",
    "dense-sift": "dpm.features.DenseSIFT",
    "harris-laplace-sift": "dpm.features.HarrisLaplaceSIFT",
    "scene-features": "dpm.features.SceneFeatures",
}


def class_of(kind: str) -> type:
    """Import the class of a kind."""
    module, _, name = KINDS[kind].rpartition(".")
    cls: type = getattr(import_module(module), name)
    return cls


def kind_of(cls: type) -> str | None:
    """Return the kind of exactly this class: a subclass would come back without its methods."""
    namesakes = (kind for kind, path in KINDS.items() if path.endswith(f".{cls.__name__}"))
    return next((kind for kind in namesakes if class_of(kind) is cls), None)
