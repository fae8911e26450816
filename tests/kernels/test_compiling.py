import errno
import tempfile

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from scaleprep import kernels


def doubled(number):
    return 2 * number


def refuse(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture(autouse=True)
def first_run(monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    kernels._announce.cache_clear()


def test_only_the_first_run_says_that_it_compiles(caplog):
    assert kernels.kernel("i8")(doubled)(2) == 4
    kernels._announce.cache_clear()
    assert kernels.kernel("i8")(doubled)(3) == 6
    assert caplog.messages == ["Compiling the loops that this job needs, for reuse."]


def test_with_no_writable_folder_the_remedy_is_named(monkeypatch, caplog):
    # Numba tries each folder by making a temporary file in it.
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    assert kernels.kernel("i8")(doubled)(2) == 4
    assert "NUMBA_CACHE_DIR" in caplog.text


def test_a_full_cache_folder_does_not_stop_the_job(monkeypatch):
    monkeypatch.setattr(IndexDataCacheFile, "save", refuse)
    assert kernels.kernel("i8")(doubled)(2) == 4
