import itertools
import os
import threading
import time

import joblib
import numpy as np
import pytest
import sklearn
from threadpoolctl import threadpool_info, threadpool_limits

from dpm._support.memory import allocate, collect_rows, mapping_of, paged, row_blocks
from dpm._support.tasks import run_tasks
from dpm._support.threads import thread_limit
from dpm.kernels import n_threads


def whereabouts(_):
    return os.getpid(), threading.get_ident(), n_threads()


def blas_threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("n_jobs", [None, 1, 3])
def test_results_come_in_order_across_rounds(n_jobs):
    results = run_tasks(divmod, iter(range(1, 500)), 1000, n_jobs=n_jobs)
    assert list(results) == [divmod(1000, n) for n in range(1, 500)]


def test_workers_share_the_threads():
    with thread_limit(6):
        assert {seen[2] for seen in run_tasks(whereabouts, range(9))} == {1}
        assert {seen[2] for seen in run_tasks(whereabouts, range(9), n_jobs=2)} == {3}
        assert {seen[2] for seen in run_tasks(whereabouts, range(1))} == {6}


def test_blas_is_held_to_one_thread_and_then_restored():
    with threadpool_limits(2):
        assert list(run_tasks(blas_threads, range(2), n_jobs=2)) == [{1}, {1}]
        assert blas_threads() == {2}


def test_abandoned_tasks_are_dropped_quietly(recwarn):
    results = run_tasks(abs, range(100), n_jobs=2)
    assert next(results) == 0
    results.close()
    assert not recwarn


def test_abandoned_tasks_stop_or_never_begin_and_leave_no_thread():
    begun = set()

    def task(number):
        begun.add(number)
        return number == 0 or list(run_tasks(time.sleep, [0.01] * 10**4))

    others = set(threading.enumerate())
    results = run_tasks(task, range(50), n_jobs=2)
    next(results)
    results.close()
    assert begun <= {0, 1, 2}
    assert set(threading.enumerate()) <= others


def test_items_are_taken_only_a_little_ahead_of_the_results():
    items = itertools.count()
    results = run_tasks(abs, items, n_jobs=2)
    assert list(itertools.islice(results, 500)) == list(range(500))
    assert next(items) < 600


def test_workers_see_scikit_learns_configuration():
    with sklearn.config_context(working_memory=77):
        seen = list(run_tasks(lambda _: sklearn.get_config()["working_memory"], [0, 1], n_jobs=2))
    assert seen == [77, 77]


def test_nested_tasks_stay_on_their_thread():
    def outer(_):
        return {seen[1] for seen in run_tasks(whereabouts, range(4), n_jobs=4)}, whereabouts(0)[1]

    assert all(inner == {own} for inner, own in run_tasks(outer, range(4), n_jobs=2))


def test_foreign_code_runs_in_sequence_unless_asked():
    with thread_limit(4):
        assert set(run_tasks(whereabouts, range(4), prefer="processes")) == {whereabouts(0)}


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_a_configured_backend_is_used(backend):
    with joblib.parallel_config(backend=backend, n_jobs=2):
        assert os.getpid() not in {seen[0] for seen in run_tasks(whereabouts, range(4))}


def test_a_tasks_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(run_tasks(divmod, [1, 0, 2], 5, n_jobs=2))


def test_arrays_past_the_budget_are_mapped_and_keep_their_contents(monkeypatch):
    monkeypatch.setenv("DPM_MEMORY_MB", "1")
    assert mapping_of(allocate((100, 100), np.float32)) is None
    rows = np.random.default_rng(0).random((300, 1000))
    matrix = collect_rows(iter(rows), len(rows))
    with paged(matrix[5:]):
        matrix[5:] = rows[5:]
    assert mapping_of(matrix[5:]) is not None
    assert joblib.Parallel(2)(map(joblib.delayed(np.max), [matrix])) == [rows.max()]
    np.testing.assert_array_equal(matrix, rows)


def test_paging_spares_changes_to_a_private_map(tmp_path):
    np.save(tmp_path / "zeros.npy", np.zeros(5000))
    array = np.load(tmp_path / "zeros.npy", mmap_mode="c")
    with paged(array):
        array[:] = 1
    assert array.all()


@pytest.mark.parametrize("row_bytes", [0, 1000, 10**12])
def test_blocks_cover_every_row_once(row_bytes, monkeypatch):
    monkeypatch.setenv("DPM_MEMORY_MB", "1")
    rows = np.arange(200)
    np.testing.assert_array_equal(np.hstack([rows[b] for b in row_blocks(200, row_bytes)]), rows)
