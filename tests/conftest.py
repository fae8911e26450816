import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import scaleprep as sp
from scaleprep.formats import source

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "long", settings.get_profile("quick"), derandomize=False, max_examples=3000
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets, which is not part of the project."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SCALEPREP_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; SCALEPREP_TEST_DATA can name their folder")
    return folder


@pytest.fixture
def file(tmp_path):
    """Write text or bytes, exactly as given, and return the path."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def columns(file):
    """Read text as a file, and return its columns as lists."""

    def read(content, name="table.csv", **options):
        return sp.read(file(content, name), **options).to_arrow().to_pydict()

    return read


@pytest.fixture
def tiny_tasks(monkeypatch):
    """Divide even small inputs among many tasks, as large ones are."""
    monkeypatch.setattr(source, "LEAST_TASK_BYTES", 64)
