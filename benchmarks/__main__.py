"""Time every feature beside its fastest peer, and print the ratios, worst first."""

import importlib
import sys

from benchmarks.harness import report

TIMED = ("speed", "scale", "kaczmarz", "streams", "classification", "pca", "sdca", "reading", "gpu")


def measure(names):
    for name in names:
        print(f"measuring {name}", file=sys.stderr)
        yield from importlib.import_module(f"benchmarks.{name}").measure()


report(measure(sys.argv[1:] or TIMED))
