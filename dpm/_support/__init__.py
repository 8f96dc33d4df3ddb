"""What every layer may use: tasks, memory, folds, labels and checks.

Import its modules by name. This file stays empty, so that ``dpm --help`` loads no NumPy.
"""
