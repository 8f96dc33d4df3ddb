"""The classifiers that take photos: a vectorizer, a classifier and the kept examples."""

from dpm.photos._answers import Answer, answer_each, split_answers
from dpm.photos._base import PhotoClassifier
from dpm.photos._classifier import ImageClassifier
from dpm.photos._defaults import default_svm
from dpm.photos._examples import vector_keys
from dpm.photos._keys import content_keys, recognise_training_samples
from dpm.photos._machine import features_on, run_with
from dpm.photos._names import find_files
from dpm.photos._neighbours import TrainingMap, nearest_among
from dpm.photos._rare import RareImageClassifier
from dpm.photos._rows import RowEditor, name_columns
