"""The classifiers that take photos: a vectorizer, a classifier and the kept examples."""

from dpm.photos._classifier import ImageClassifier, default_estimator
from dpm.photos._rare import RareImageClassifier
