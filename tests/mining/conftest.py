import pytest


@pytest.fixture
def little_memory(monkeypatch):
    """Set how many cells of baskets fit in memory."""

    def limit(cells):
        for module in ("classes", "lattice"):
            monkeypatch.setattr(f"scaleprep.mining.{module}.capacity", lambda: cells)

    return limit
