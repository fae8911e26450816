"""The FIMI sets from file to result in one warm process, beside pyfim's faster algorithm."""

import gc
import time
from statistics import geometric_mean, median

import fim

import scaleprep as sp
from bench.entrants.with_fpgrowth import mined
from bench.jobs import SHARED

KINDS = ["all", "closed", "maximal"]
LEAST = {
    "chess": [1598, 1279, 959],
    "mushroom": [406, 81, 81],
    "connect": [47290, 20267, 20267],
    "retail": [9, 9, 9],
    "T10I4D100K": [10, 10, 10],
}


def timed(function, *arguments):
    seconds = []
    for _ in range(3):
        gc.collect()
        started = time.perf_counter()
        result = function(*arguments)
        seconds.append(time.perf_counter() - started)
        size, result = len(result), None
    return median(seconds), size


def main():
    ratios = []
    print("| Set | Kind | Least count | Itemsets | scaleprep | pyfim | Ratio |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name, counts in LEAST.items():
        path = SHARED / f"baskets/{name}.dat.gz"
        for kind, least in zip(KINDS, counts, strict=True):
            ours, size = timed(sp.frequent_itemsets, path, None, least, kind)
            theirs, other = min(
                timed(mined, one, path, least, kind) for one in (fim.fpgrowth, fim.eclat)
            )
            assert 0 <= size - other <= 1  # pyfim leaves out the set that is in every basket.
            ratios.append(theirs / ours)
            times = f"{ours:.2f} s | {theirs:.2f} s | {ratios[-1]:.1f}"
            print(f"| {name} | {kind} | {least:,} | {size:,} | {times} |", flush=True)
    print(f"\nGeometric mean {geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main()
