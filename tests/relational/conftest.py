import pytest

from scaleprep.engine import buckets


@pytest.fixture(params=["in memory", "shuffled"])
def either_way(request, monkeypatch):
    """Also with buckets so small that a few hundred rows are a large table."""
    if request.param == "shuffled":
        monkeypatch.setattr(buckets, "BUCKET_BYTES", 4000)
