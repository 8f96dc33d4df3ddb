"""Scripts that stop while tasks run, or fork: only a real process shows how they end."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest

from dpm._support.tasks import run_tasks
from dpm.kernels import linear_kernel

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals or fork")

PRELUDE = """
import os, signal, sys, threading
import numpy as np
from dpm._support.tasks import run_tasks
from dpm._support.blas import single_threaded_blas
from dpm.kernels import linear_kernel

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would ignore it.
X, busy = np.ones((300, 300), np.float32), threading.Event()

def work(number):
    busy.set()
    return [linear_kernel(X)[0, 0] for _ in range(20)]
"""


def run(script):
    command = [sys.executable, "-c", PRELUDE + script]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@posix_only
def test_ctrl_c_ends_a_script_as_python_usually_does():
    result = run("""
threading.Thread(target=lambda: busy.wait() and os.kill(os.getpid(), signal.SIGINT)).start()
list(run_tasks(work, range(10**6), n_jobs=4))
""")
    assert result.returncode == -signal.SIGINT
    assert result.stderr.endswith("KeyboardInterrupt\n")


def test_a_missing_photo_ends_a_script_with_its_error(photo_folder):
    result = run(f"""
import dpm
paths, _ = dpm.read_class_folders({str(photo_folder)!r})
vectorizer = dpm.features.ImageVectorizer("scene", n_jobs=4).fit(paths)
try:
    vectorizer.transform([*paths[:5], "missing.png", *paths * 20])
finally:
    print([thread.name for thread in threading.enumerate()])
""")
    assert (result.returncode, result.stdout) == (1, "['MainThread']\n")
    assert "missing.png" in result.stderr.splitlines()[-1]


def test_a_script_may_end_with_results_unread_and_a_thread_still_at_work():
    result = run("""
unread = run_tasks(work, range(8), n_jobs=4)
next(unread)

def late():
    threading.main_thread().join()
    print(list(run_tasks(abs, [-1, -2, -3], n_jobs=2)))

threading.Thread(target=late).start()
""")
    assert (result.returncode, result.stdout, result.stderr) == (0, "[1, 2, 3]\n", "")


@posix_only
def test_a_forked_child_does_not_inherit_a_held_lock():
    result = run("""
def hold():
    with single_threaded_blas._lock:
        busy.set()
        threading.Event().wait()

threading.Thread(target=hold, daemon=True).start()
busy.wait()
if os.fork() == 0:
    signal.alarm(60)
    print(list(run_tasks(abs, [-1, -2], n_jobs=2)), flush=True)
    os._exit(0)
os.wait()
""")
    assert result.stdout == "[1, 2]\n"


def test_an_abandoned_task_stops_inside_a_long_kernel():
    X = np.zeros((8000, 50_000), np.float32)  # Never written, so it takes no memory.
    begun, outcomes = threading.Event(), []

    def task(number):
        if number == 0:
            return begun.wait()
        begun.set()
        try:
            outcomes.append(linear_kernel(X).shape)
        except CancelledError:
            outcomes.append("stopped")

    results = run_tasks(task, range(2), n_jobs=2)
    next(results)
    results.close()
    assert outcomes == ["stopped"]
