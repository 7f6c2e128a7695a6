"""The executor's entry point. Python runs this folder, so the package is imported from the folder above."""

import importlib
import os
import sys

above, package = os.path.split(sys.path.pop(0))
sys.path.append(above)  # last, so that nothing there stands in for the standard library
importlib.import_module(f"{package}.serving").main()
