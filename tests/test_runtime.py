import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import dpm
from dpm._support.threads import thread_limit
from dpm.kernels import n_threads, rbf_kernel


def python(code, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, dpm; print({'numpy', 'sklearn', 'PIL'} & set(sys.modules))"
    assert python(code).stdout == "set()\n"


def test_every_public_name_is_reachable():
    assert all(getattr(dpm, name) for name in dpm.__all__)
    assert not hasattr(dpm, "no_such_name")


def test_the_environment_chooses_the_instruction_set():
    code = "import dpm; print(dpm.kernels.simd_level())"
    assert python(code, DPM_SIMD="baseline").stdout == "baseline\n"
    assert "DPM_SIMD is 'mmx'" in python(code, DPM_SIMD="mmx").stderr


def test_the_environment_chooses_the_threads(monkeypatch):
    monkeypatch.delenv("DPM_NUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "5,2")
    assert n_threads() == 5
    monkeypatch.setenv("DPM_NUM_THREADS", "7")
    assert n_threads() == 7
    monkeypatch.setenv("DPM_NUM_THREADS", "many")
    with pytest.raises(ValueError, match="DPM_NUM_THREADS must be a positive whole number"):
        n_threads()


def kernel_sum():
    with thread_limit(3):
        return rbf_kernel(np.arange(1000.0)[:, None]).sum()


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_use_threads():
    expected = kernel_sum()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(kernel_sum).get(timeout=120) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGUSR1")
def test_a_signal_is_handled_inside_a_long_kernel(threads):
    class Stop(Exception):
        pass

    def stop(*_):
        raise Stop

    def signal_once_the_kernel_runs():
        while not arguments:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGUSR1)

    # list.extend stores the result before Python itself could run the handler.
    arguments, results = [], []
    X = np.zeros((8000, 50_000), np.float32)  # Never written, so it takes no memory.
    before = signal.signal(signal.SIGUSR1, stop)
    threading.Thread(target=signal_once_the_kernel_runs).start()
    try:
        with pytest.raises(Stop):
            arguments.append((X, X, dpm._core.Pairwise.dot, 0.0, threads))
            results.extend(itertools.starmap(dpm._core.pairwise, arguments))
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert not results
