"""How well forbidden itemsets find, and repairs undo, errors put into the census table."""

import numpy as np

import scaleprep as sp
from bench import census

SHARE, SEEDS = 0.001, range(5)


def scores(lift, strategy, seed):
    true = census.original()
    dirty = census.corrupted(true, SHARE, np.random.default_rng(seed))
    repaired = sp.repair(dirty, lift, strategy).data.to_arrow()
    flagged = sp.forbidden_rows(dirty, lift).to_arrow()["forbidden"].to_numpy()
    true, dirty, repaired = (np.column_stack(table.columns) for table in (true, dirty, repaired))
    wrong, changed = true != dirty, dirty != repaired
    rows, cells = (flagged & wrong.any(axis=1)).sum(), (changed & wrong).sum()
    found = [rows / flagged.sum(), rows / wrong.any(axis=1).sum()]
    return [
        *found,
        cells / changed.sum(),
        cells / wrong.sum(),
        (changed & (repaired == true)).sum() / cells,
    ]


def main():
    print(
        "| Lift | Strategy | Row precision | Row recall | Cell precision | Cell recall | Restored |"
    )
    print("|--:|---|--:|--:|--:|--:|--:|")
    for lift in (0.01, 0.026, 0.05, 0.1):
        for strategy in ("attributes", "vote", "tuple"):
            means = np.mean([scores(lift, strategy, seed) for seed in SEEDS], axis=0)
            print(f"| {lift} | {strategy} | {' | '.join(f'{one:.0%}' for one in means)} |")


if __name__ == "__main__":
    main()
