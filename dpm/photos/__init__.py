"""The classifiers that take photos: a vectorizer, a classifier and the kept examples."""

from dpm.photos._answers import Answer, answer_each, split_answers
from dpm.photos._base import PhotoClassifier
from dpm.photos._classifier import ImageClassifier
from dpm.photos._defaults import default_svm
from dpm.photos._keys import among_training_photos, content_keys, warn_of_training_photos
from dpm.photos._machine import run_with
from dpm.photos._names import find_files
from dpm.photos._rare import RareImageClassifier
