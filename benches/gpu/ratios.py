"""Interleaved repeats, and ratios with their confidence intervals."""

import itertools
import json
import math
import os
import random
import statistics
import subprocess

# Both sides submit from this core: cores differ in their distance from the GPU.
CORE = max(os.sched_getaffinity(0)) // 2


def printed_by(*arguments):
    return json.loads(subprocess.run(arguments, capture_output=True, check=True, timeout=60).stdout)


def interleaved(sides, repeats):
    results = {name: [] for name in sides}
    for _ in range(repeats):
        for name in random.sample(list(sides), len(sides)):
            results[name].append(sides[name]())
    return results


def interval_of_median(values):
    """Holds the true median with at least 95% confidence; of under six values, it is their range."""
    ranked, count = sorted(values), len(values)
    chances = itertools.accumulate(math.comb(count, below) / 2**count for below in range(count))
    cut = max(sum(chance <= 0.025 for chance in chances) - 1, 0)
    return ranked[cut], ranked[-1 - cut]


def show(results, figure):
    """A ratio is taken within each repeat, since the machine's speed wanders between them."""
    base = [one[figure] for one in next(iter(results.values()))]
    for name, repeats in results.items():
        values = [one[figure] for one in repeats]
        line = f"  {figure:14} {name:22} {statistics.median(values):10.0f} ({min(values):.0f} to {max(values):.0f})"
        if values != base and all(base):
            ratios = [value / other for value, other in zip(values, base)]
            line += " ratio {:.3f} ({:.3f} to {:.3f})".format(statistics.median(ratios), *interval_of_median(ratios))
        print(line, flush=True)
