"""Web servers that cannot serve parts of files."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from fsspec.spec import AbstractBufferedFile

import scaleprep as sp
from tests.helpers import as_dict, refused

pytest.importorskip("aiohttp")


class Plain(SimpleHTTPRequestHandler):
    def send_header(self, keyword, value):
        if keyword != "Content-Length" or "unsized" not in self.path:
            super().send_header(keyword, value)

    def end_headers(self):
        if "frank" in self.path:
            self.send_header("Accept-Ranges", "none")
        super().end_headers()


@pytest.fixture
def url(file, tmp_path):
    file("x\n1\n2\n", "a.csv")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Plain, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/a.csv"
        server.shutdown()


@pytest.mark.parametrize("query", ["", "?frank=1"])
def test_a_small_file_is_read_and_a_large_one_is_refused(url, query, monkeypatch):
    assert as_dict(url + query) == {"x": [1, 2]}
    monkeypatch.setattr(AbstractBufferedFile, "DEFAULT_BLOCK_SIZE", 4)
    with refused("a.csv cannot be read", "parts of files", "Download it"):
        sp.read(url + query).count()


def test_a_file_of_unknown_size_is_refused(url):
    with refused("a.csv cannot be read", "its size", "Download it"):
        sp.read(f"{url}?unsized=1").count()
