"""Python is given this folder, and puts it on the path. The package is found from the folder above."""

import importlib
import os
import sys

above, package = os.path.split(sys.path.pop(0))
sys.path.append(above)  # last, so that nothing there stands in for the standard library
importlib.import_module(f"{package}.serving").main()
