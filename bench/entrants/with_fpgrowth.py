import gc
import gzip
import math
from pathlib import Path

import fim


def mined(algorithm, path, least, kind="all"):
    """Without the collector, pyfim is up to twice as fast. `least` is a count or a share."""
    gc.disable()
    with gzip.open(path, "rt") if str(path).endswith(".gz") else Path(path).open() as lines:
        baskets = [line.split() for line in lines]
    count = least if least >= 1 else math.ceil(round(least * len(baskets), 6))
    return algorithm(baskets, target=kind[0].replace("a", "s"), supp=-count)


def itemsets(data, output, algorithm=fim.fpgrowth):
    found = mined(algorithm, data, 0.001)
    return [len(found), sum(count for _, count in found)]
