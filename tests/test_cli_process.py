"""What only a real process shows: its imports, signals and pipes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from dpm.cli import main

DPM = [sys.executable, "-m", "dpm"]


@pytest.fixture
def model(photo_folder, tmp_path):
    assert main(["train", str(photo_folder), "-o", str(tmp_path / "m.dpm"), "--preset=scene"]) == 0
    return tmp_path / "m.dpm"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "dpm", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "dpm.cli" in imported
    assert not imported & {"numpy", "PIL", "sklearn", "joblib", "tqdm", "dpm._core"}


def test_a_closed_pipe_ends_quietly(model, photo_folder):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run(
        [*DPM, "predict", model, photo_folder], stdout=writing, stderr=subprocess.PIPE, text=True
    )
    os.close(writing)
    assert result.returncode == 141
    assert "pipe" not in result.stderr.lower()


def run_with(patch, *arguments):
    """Run the command as its installed script does, after some lines that set a trap."""
    script = f"""
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would ignore it.
{patch}
from dpm.cli import main
sys.exit(main())
"""
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(("name", "word"), [("SIGINT", "interrupted"), ("SIGTERM", "terminated")])
def test_a_signal_keeps_the_old_model_and_leaves_nothing_else(name, word, photo_folder, tmp_path):
    (tmp_path / "m.dpm").write_bytes(b"old")
    trap = f"os.fsync = lambda file: signal.raise_signal(signal.{name})"
    result = run_with(trap, "train", photo_folder, "-o", tmp_path / "m.dpm", "--preset=scene")
    assert result.returncode == 128 + signal.Signals[name]
    assert result.stderr.splitlines()[-1] == f"dpm: {word}"
    assert "Traceback" not in result.stderr
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("m.dpm", b"old")]


# NumPy's compiled core imports datetime, and reports any failure there as a broken installation.
@pytest.mark.parametrize("module", ["argparse", "datetime"])
def test_ctrl_c_during_an_import_prints_one_line(module):
    trap = f"""
class Trap:
    def find_spec(name, path, target=None):
        if name == {module!r}:
            signal.raise_signal(signal.SIGINT)
sys.meta_path.insert(0, Trap)
"""
    result = run_with(trap, "info")
    assert (result.returncode, result.stderr) == (130, "dpm: interrupted\n")


def test_a_second_ctrl_c_does_not_wait_for_an_import():
    trap = """
class Trap:
    def find_spec(name, path, target=None):
        if name == "numpy":
            signal.raise_signal(signal.SIGINT)
            signal.raise_signal(signal.SIGINT)
            print("went on", flush=True)
sys.meta_path.insert(0, Trap)
"""
    result = run_with(trap, "info")
    assert (result.stdout, result.stderr) == ("", "")
    assert result.returncode != 0


def test_a_signal_that_a_finalizer_swallows_still_stops_the_command():
    trap = """
import time, dpm.cli._run
class Trap:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
def command(argv):
    Trap()
    for _ in range(3000):
        time.sleep(0.01)
    print("ran to its end")
dpm.cli._run._dispatch = command
"""
    result = run_with(trap)
    assert (result.returncode, result.stdout, result.stderr) == (143, "", "dpm: terminated\n")


def test_a_program_that_calls_a_command_keeps_its_handlers():
    before = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    assert main(["info"]) == 0
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == before


def test_output_in_a_file_is_utf8_in_any_locale():
    model = Path(__file__).parent / "models/v1/table-open-set.dpm"
    locale = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = subprocess.run([*DPM, "info", model], env=locale, capture_output=True, check=True)
    assert "猫" in result.stdout.decode("utf-8")
