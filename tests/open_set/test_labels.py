import numpy as np
import pytest

from dpm._support.labels import choose_unknown_label, label_indices, with_unknown


@pytest.mark.parametrize(
    "classes, expected",
    [
        (["a", "b"], "unknown"),
        (np.array(["a", "b"], dtype=object), "unknown"),
        ([0, 1], -1),
        ([-1, 1], -2),
        ([-7, -1, 3], -8),
        (np.array([0, 255], dtype=np.uint8), -1),
        (np.array([-128, -1], dtype=np.int8), -129),
        (np.array([0, 2**64 - 1], dtype=np.uint64), -1),
        ([1.0, 2.0], -1),
        ([False, True], -1),
    ],
)
def test_the_unknown_label_suits_the_classes_and_arrives_whole(classes, expected):
    label = choose_unknown_label(classes)
    names = np.asarray(classes).tolist()
    assert label == expected
    result = with_unknown(classes, [1, 0, 0], [False, True, False], label)
    assert result.tolist() == [names[1], expected, names[0]]


def test_a_label_of_another_type_leaves_the_classes_as_they_are():
    assert with_unknown([1, 2], [0, 1], [False, True], "other").tolist() == [1, "other"]
    assert with_unknown(["a", "b"], [0, 1], [False, True], 0).tolist() == ["a", 0]


@pytest.mark.parametrize("classes, requested", [(["cat", "unknown"], None), ([0, 1], 1)])
def test_a_class_may_not_bear_the_unknown_label(classes, requested):
    with pytest.raises(ValueError, match="unknown_label="):
        choose_unknown_label(classes, requested)


def test_labels_outside_the_classes_have_no_index():
    assert label_indices([3, 5], [5, "unknown", 3, 4]).tolist() == [1, -1, 0, -1]
