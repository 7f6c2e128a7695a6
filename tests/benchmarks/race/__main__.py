"""python3 -m benchmarks.race WORKLOAD TURNS NAME=VENV..., for example: race night 500 agentdesk=.venv mini=../mini"""

import argparse
import json
from pathlib import Path

from .harnesses import HARNESSES
from .measure import measure
from .workloads import WORKLOADS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("workload", choices=WORKLOADS)
parser.add_argument("turns", type=int)
parser.add_argument("entries", nargs="+", metavar="NAME=VENV", help=f"NAME is one of {', '.join(HARNESSES)}")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--window", type=int, default=1_000_000, help="of the model, in tokens")
options = parser.parse_args()
for entry in options.entries:
    name, _, prefix = entry.partition("=")
    row = measure(
        HARNESSES[name], Path(prefix).resolve(), options.workload, options.turns, options.seed, options.window
    )
    print(json.dumps({"harness": name, **row}), flush=True)
