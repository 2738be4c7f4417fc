"""A warm worker: `python -m app.workers training|layouts|experiments PARENT_PID`."""

import sys
from importlib import import_module

kind, parent_id = sys.argv[1:]
import_module(f"app.workers.{kind}").main(int(parent_id))
