from collections import Counter

import numpy as np
import pytest

import scaleprep as sp
from scaleprep.engine.planner import learn
from scaleprep.learners.counts import common_values


@pytest.mark.parametrize("block_rows", [37, 1000, None])
@pytest.mark.parametrize("ordered", [False, True])
def test_past_the_capacity_every_common_value_is_counted_exactly(block_rows, ordered, tiny_tasks):
    values = np.random.default_rng(0).zipf(1.3, 5000)
    values = np.sort(values) if ordered else values
    plan = sp.read({"x": values}, block_rows=block_rows)._plan
    tally = learn(plan, common_values("x", capacity=50))
    common = {value: n for value, n in Counter(values.tolist()).items() if n > 5000 // 51}
    assert dict(zip(tally.values.to_pylist(), tally.counts, strict=True)) == common
