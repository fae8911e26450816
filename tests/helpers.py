import numpy as np
import pytest

import scaleprep as sp
from scaleprep.testing import assert_same as assert_same
from scaleprep.testing import example_table


def as_dict(data):
    return sp.read(data).to_arrow().to_pydict()


def refused(*words):
    """Expect a mendable error whose message holds all of the words."""

    def says_them(error):
        assert all(word in str(error) for word in words), str(error)
        return True

    return pytest.raises(sp.ScaleprepError, check=says_them)


def rank_error(values, shares, answers):
    """The worst distance from each share to the shares that its answer truly covers."""
    ordered = np.sort(values)
    low, high = (ordered.searchsorted(answers, side) / len(ordered) for side in ("left", "right"))
    assert (high > low).all(), "an answer does not occur in the data"
    return max(np.max(low - shares), np.max(shares - high))


mixed = example_table
