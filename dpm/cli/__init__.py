"""The ``dpm`` command: arguments and printing, nothing else.

Each command is a module with a ``run(args)``, imported only once it is chosen, so that
``dpm --help`` needs nothing but the standard library.
"""

import atexit
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from dpm._support.progress import show_progress
from dpm.cli._arguments import parse_arguments
from dpm.cli._cluster import on_cluster
from dpm.cli._console import describe_error, note, plain_warnings

DONE, FAILED = 0, 1
INTERRUPTED, PIPE_CLOSED = 130, 141  # As a shell reports SIGINT and SIGPIPE.


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Wrong usage exits with status 2."""
    # joblib remarks on the tasks that a failure or Ctrl-C leaves undone.
    warnings.filterwarnings("ignore", ".*adjusting the input task iterator", UserWarning)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Any name prints in any locale.
    status, message = _run(argv)
    if message:  # Only now, when the abandoned progress bars have gone.
        note(message)
    if status != DONE and argv is None:
        # Abandoned tasks may still be inside a kernel, and would crash the interpreter's shutdown.
        atexit.register(_exit_at_once, status)
    return status


def _run(argv: Sequence[str] | None) -> tuple[int, str]:
    try:
        args = parse_arguments(argv)
        command = import_module(f"dpm.cli._{args.command}")
        with plain_warnings(), show_progress(), on_cluster(args.scheduler):
            command.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED, "interrupted"
    except BrokenPipeError:
        return PIPE_CLOSED, ""
    except (ValueError, OSError, ImportError, MemoryError) as error:
        return FAILED, f"error: {describe_error(error)}"
    return DONE, ""


def _exit_at_once(status: int) -> None:
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)
