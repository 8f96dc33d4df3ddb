import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit

from dpm._support.folds import fold_index, make_folds

Y = np.repeat(["a", "b", "c", "d"], [23, 10, 3, 1])


def test_each_sample_is_held_out_once_and_each_class_is_spread_evenly():
    folds = make_folds(Y, 5, random_state=0)
    index = fold_index(folds)
    assert len(folds) == 5
    for fold, (train, test) in enumerate(folds):
        assert sorted([*train, *test]) == list(range(len(Y)))
        assert (index[test] == fold).all()
    for label in "abcd":
        assert np.ptp(np.bincount(index[label == Y], minlength=5)) <= 1
    assert np.ptp(np.bincount(index)) <= 1


def test_the_seed_decides_the_folds():
    first, again, other = (fold_index(make_folds(Y, 5, random_state=s)) for s in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_groups_stay_whole_and_every_fold_trains_on_every_class():
    y = np.repeat([0, 1, 2], 12)
    groups = np.repeat([f"burst {i}" for i in range(6)], 6)
    for seed in range(10):
        for train, test in make_folds(y, 5, groups, seed):
            assert not set(groups[train]) & set(groups[test])
            assert set(y[train]) == {0, 1, 2}


def test_there_are_fewer_folds_than_asked_when_samples_or_groups_run_out():
    assert len(make_folds([0, 0, 1], 5)) == 3
    assert len(make_folds([0, 1] * 5, 5, groups=[0] * 4 + [1] * 6)) == 2


def test_a_splitter_or_a_list_is_used_as_it_is():
    groups = np.arange(len(Y)) % 4
    expected = list(GroupKFold(2).split(Y, Y, groups))
    for cv in GroupKFold(2), expected:
        np.testing.assert_equal(make_folds(Y, cv, groups), expected)


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (1, None, "at least 2"),
        (5, np.zeros(len(Y)), "at least 2 groups"),
        (5, [1, 2], "one entry for each"),
        (ShuffleSplit(3, random_state=0), None, "exactly once"),
        (list(KFold(2).split(np.arange(99))), None, "beyond"),
        ([(np.arange(len(Y)), np.arange(len(Y)))], None, "also holds out"),
    ],
)
def test_unusable_folds_are_refused(cv, groups, message):
    with pytest.raises(ValueError, match=message):
        make_folds(Y, cv, groups)
