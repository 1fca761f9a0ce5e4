"""What every benchmark shares: a timer, a ratio with its target, and the report."""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Ratio:
    """Our cost (time, memory or error) over a peer's in the same run. Lower is better."""

    name: str
    ours: float
    peer: float
    target: float | None = None  # the largest acceptable ratio
    unit: str = "s"

    @property
    def value(self):
        return self.ours / self.peer

    @property
    def strain(self):
        """Above 1 where the target is missed or, without a target, where the peer wins."""
        return self.value / (self.target or 1)


def seconds(call, budget=1.0):
    """Return the best time of as many calls as fit the budget, after one call to warm up.

    A first call that takes several times the budget is the measurement.
    """
    times = []
    while not times or (sum(times[1:]) < budget and times[0] < 5 * budget):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def report(ratios):
    """Print the ratios as a Markdown table, worst first."""
    print("| case | ours | peer | ratio | target |\n|---|---|---|---|---|")
    for ratio in sorted(ratios, key=lambda ratio: -ratio.strain):
        target = (
            "" if ratio.target is None else f"≤ {ratio.target:.3g}{' MISSED' if ratio.strain > 1 else ''}"
        )
        ours, peer = (f"{cost:.3g} {ratio.unit}".strip() for cost in (ratio.ours, ratio.peer))
        print(f"| {ratio.name} | {ours} | {peer} | {ratio.value:.3g} | {target} |")
