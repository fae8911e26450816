import pytest

from scaleprep.engine import buckets


@pytest.fixture(params=["in memory", "shuffled"])
def either_way(request, monkeypatch):
    """Also with buckets so small that a few hundred rows are a large table."""
    if request.param == "shuffled":
        monkeypatch.setattr(buckets, "BUCKET_BYTES", 4000)


@pytest.fixture
def bucket_rows(monkeypatch):
    """The rows of each bucket that is read."""
    sizes, fragments = [], buckets.Bucket.fragments

    def measured(bucket):
        parts = fragments(bucket)
        sizes.append(sum(map(len, parts)))
        return parts

    monkeypatch.setattr(buckets.Bucket, "fragments", measured)
    return sizes
