"""Real dask schedulers and workers, on loopback."""

import multiprocessing
import os
import time
from contextlib import ExitStack

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_array_equal

import dpm
from dpm._support.tasks import run_tasks
from dpm.cli import main
from dpm.features import DenseSIFT, DiagonalGMM, FisherEncoder, ImageVectorizer
from dpm.io import read_class_folders
from dpm.svm._gram import training_kernel

distributed = pytest.importorskip("distributed")


def start_cluster(workers, threads, processes):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=threads,
        processes=processes,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )


@pytest.fixture(scope="module")
def cluster():
    with start_cluster(2, 1, processes=True) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client, parallel_config(backend="dask"):
        yield client


@pytest.fixture
def light_cluster():
    """Starts workers in this process, which takes no time, and sends the tasks there."""

    def start(workers, threads=1, **options):
        cluster = stack.enter_context(start_cluster(workers, threads, processes=False))
        client = stack.enter_context(distributed.Client(cluster, timeout=2))
        stack.enter_context(parallel_config(backend="dask", **options))
        return cluster, client

    with ExitStack() as stack:
        yield start


def crash(cluster, client):
    """Close every worker, without letting it hand over its data."""
    for name in list(cluster.workers):
        del cluster.worker_spec[name]
        cluster.sync(cluster.workers.pop(name).close)
    wait_until(lambda: not client.nthreads())


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def train_and_score(photo_folder):
    paths, labels = read_class_folders(photo_folder)
    model = dpm.ImageClassifier(features=DenseSIFT(8), encoder=FisherEncoder(4), random_state=0)
    return model.fit(paths, labels).score_samples(paths)


def tasks_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_the_commands_give_the_same_results_on_a_cluster(
    cluster, photo_folder, tmp_path, monkeypatch, capsys
):
    def run(*options):
        assert main(["train", "photos", "-o", "m.dpm", "--preset=scene", *options]) == 0
        assert main(["predict", "m.dpm", "photos", *options]) == 0
        return capsys.readouterr().out, (tmp_path / "m.dpm").read_bytes()

    monkeypatch.chdir(tmp_path)  # The workers started elsewhere.
    (tmp_path / "photos").symlink_to(photo_folder)
    assert run("--scheduler", cluster.scheduler_address) == run()
    with distributed.Client(cluster) as client:
        assert min(tasks_done(client).values()) > 0


def test_relative_paths_start_from_the_clients_folder(client, photo_folder, monkeypatch):
    monkeypatch.chdir(photo_folder)
    paths = ["cat/00.png", "dog/00.png"]
    with parallel_config(backend="sequential"):
        vectorizer = ImageVectorizer("scene").fit(paths)
        expected = vectorizer.transform(paths)
    assert_array_equal(vectorizer.transform(paths), expected)


def test_results_survive_the_death_of_a_worker(client, photo_folder, tmp_path):
    obituary = tmp_path / "killed"

    class DieInThirdTask(distributed.WorkerPlugin):
        started = 0

        def setup(self, worker):
            self.doomed = worker.name == 0 and not obituary.exists()

        def transition(self, key, start, finish, **_):
            self.started += finish == "executing"
            if self.doomed and self.started == 3:
                obituary.touch()
                os._exit(1)

    with parallel_config(backend="sequential"):
        expected = train_and_score(photo_folder)
    client.register_plugin(DieInThirdTask())
    assert_array_equal(train_and_score(photo_folder), expected)
    assert obituary.exists()


def test_a_task_that_kills_its_workers_is_an_error(cluster, client, monkeypatch):
    monkeypatch.setattr(cluster.scheduler, "allowed_failures", 0)
    with pytest.raises(distributed.KilledWorker):
        list(run_tasks(os._exit, [1, 1], n_jobs=1))


def test_work_survives_the_loss_of_every_copy_of_its_data(light_cluster):
    cluster, client = light_cluster(workers=2)
    data = np.arange(10**6)
    results = run_tasks(np.take, range(400), data)
    first = next(results)
    crash(cluster, client)
    cluster.scale(1)
    assert [first, *results] == list(range(400))


def test_a_worker_may_die_while_it_receives_the_data(client, tmp_path):
    class Fatal:
        def __reduce__(self):
            return arrive, ()

    def arrive():
        if multiprocessing.parent_process() and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os._exit(1)
        return Fatal()

    results = run_tasks(lambda data, item: item, range(20), Fatal())
    assert list(results) == list(range(20))
    assert (tmp_path / "killed").exists()


@pytest.mark.parametrize(("n_jobs", "most"), [(1, 1), (2, 2), (-2, 3)])
def test_n_jobs_limits_the_tasks_that_run_at_once(light_cluster, n_jobs, most):
    _, client = light_cluster(workers=2, threads=2)

    def task(_):
        start = time.monotonic()
        time.sleep(0.3)  # Too slow to be batched.
        return start, time.monotonic()

    spans = list(run_tasks(task, range(2 * most), n_jobs=n_jobs))
    assert max(sum(start <= now < end for start, end in spans) for now, _ in spans) <= most
    assert min(tasks_done(client).values()) > 0 or n_jobs == 1


def test_a_lone_worker_of_one_thread_gets_the_tasks_and_forgets_them(light_cluster):
    cluster, _ = light_cluster(workers=1)
    assert set(run_tasks(lambda _: distributed.get_worker().name, range(5))) == {0}
    wait_until(lambda: not cluster.scheduler.tasks)


def test_arrays_arrive_aligned(client):
    def aligned(lists):
        return all(array.flags.aligned for each in lists for array in each)

    arrays = [np.ones(size, dtype) for size in (3, 1001) for dtype in (np.int8, np.float64)]
    found = list(run_tasks(lambda *both: (both, aligned(both)), [arrays] * 8, arrays))
    assert all(on_worker and aligned(returned) for returned, on_worker in found)


def test_a_worker_may_start_tasks_of_its_own(light_cluster):
    def nested():
        with parallel_config(backend="dask"):
            return list(run_tasks(abs, [-1, -2, -3]))

    _, client = light_cluster(workers=1)
    assert client.submit(nested).result(timeout=60) == [1, 2, 3]


def test_a_tasks_error_reaches_the_caller_and_ends_the_rest(light_cluster):
    cluster, _ = light_cluster(workers=2)
    with pytest.raises(ZeroDivisionError):
        list(run_tasks(divmod, range(1000), 5))
    wait_until(lambda: not cluster.scheduler.tasks)


@pytest.mark.parametrize("under_way", [False, True])
@pytest.mark.parametrize("end", ["workers", "scheduler", "client"])
def test_an_empty_or_closed_cluster_is_a_plain_error(light_cluster, end, under_way):
    cluster, client = light_cluster(workers=1, wait_for_workers_timeout=0.3)
    results = run_tasks(time.sleep, [0.05] * 1000)
    if under_way:
        next(results)
    if end == "workers":
        crash(cluster, client)
    else:
        (cluster if end == "scheduler" else client).close()
    with pytest.raises(OSError, match=r"^The .*dask .*(no worker|closed).*\.$"):
        list(results)


def test_workers_fit_the_same_codebook(light_cluster):
    X = np.random.default_rng(0).normal(size=(26_000, 64)).astype(np.float32)
    expected = DiagonalGMM(max_iter=2, random_state=0).fit(X)
    _, client = light_cluster(workers=3)
    found = DiagonalGMM(max_iter=2, random_state=0).fit(X)
    for name in ("weights_", "means_", "covariances_"):
        assert_array_equal(getattr(found, name), getattr(expected, name))
    assert min(tasks_done(client).values()) > 2


@pytest.mark.parametrize(("kernel", "gamma"), [("linear", 1), ("rbf", "median"), ("rbf", 1e-3)])
def test_workers_compute_the_same_kernel_matrix(light_cluster, kernel, gamma):
    X = np.random.default_rng(0).normal(3, size=(601, 530)).astype(np.float32)
    expected, _ = training_kernel(X, kernel, gamma)
    _, client = light_cluster(workers=2)
    assert_array_equal(training_kernel(X, kernel, gamma)[0], expected)
    assert min(tasks_done(client).values()) > 0


def test_a_malformed_address_is_a_plain_error(photo_folder, tmp_path, capsys):
    model = str(tmp_path / "m.dpm")
    assert main(["train", str(photo_folder), "-o", model, "--scheduler=nonsense://127.0.0.1"]) == 1
    assert "cannot reach a dask scheduler" in capsys.readouterr().err
