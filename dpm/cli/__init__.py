"""The ``dpm`` command: arguments and printing, nothing else.

Each command is a module with a ``run(args)``, imported only once it is chosen, so that
``dpm --help`` needs nothing but the standard library.
"""

import sys
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Wrong usage exits with status 2."""
    try:
        from dpm.cli._run import run_command  # Here, since Ctrl-C may come during any import.

        return run_command(argv)
    except KeyboardInterrupt:
        print("dpm: interrupted", file=sys.stderr)
        return 130
