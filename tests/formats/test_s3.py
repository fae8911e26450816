"""fsspec URLs, against a mock of S3 on this machine."""

from uuid import uuid4

import fsspec
import pytest
from moto.server import ThreadedMotoServer

import scaleprep as sp
from tests.helpers import as_dict, assert_same, mixed, refused

pytestmark = pytest.mark.xdist_group("s3")


@pytest.fixture(scope="module")
def s3():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        endpoint = "http://{}:{}".format(*server.get_host_and_port())
        options = {"endpoint_url": endpoint, "key": "test", "secret": "test"}
        patch.setitem(fsspec.config.conf, "s3", options)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("no_proxy", "127.0.0.1")
        yield fsspec.filesystem("s3")
    server.stop()


@pytest.fixture
def bucket(s3):
    s3.mkdir(name := uuid4().hex)
    return f"s3://{name}"


@pytest.mark.parametrize("name", ["out", "out.parquet", "out.csv", "out.csv.gz"])
def test_tables_go_out_and_come_back(s3, bucket, name, monkeypatch):
    monkeypatch.setattr("scaleprep.formats.source.LEAST_TASK_BYTES", 4000)
    table, url = mixed(300).drop_columns(["single", "skewed"]), f"{bucket}/{name}"
    sp.read({"old": [1]}).write(url)
    with refused("already exists"):
        sp.read(table).write(url)
    sp.read(table).write(url, overwrite=True)
    assert_same(url, table)
    assert_same(f"{bucket}/ou*", table)
    assert not [path for path in s3.find(bucket) if "unfinished" in path.lower()]
    with refused("would replace the input"):
        sp.read(url).write(url, overwrite=True)


def test_partitions_and_saved_pipelines(bucket):
    sp.read({"x": [0, 4], "g": ["a", "b"]}).write(f"{bucket}/in", partition_by="g")
    sp.Scale("minmax").fit(f"{bucket}/in").save(f"{bucket}/prep")
    assert as_dict(sp.load(f"{bucket}/prep").transform(f"{bucket}/in")) == {
        "x": [0, 1],
        "g": ["a", "b"],
    }


def test_a_half_moved_folder_is_not_taken_for_whole(s3, bucket):
    sp.read({"x": [1]}).write(f"{bucket}/out")
    s3.pipe_file(f"{bucket}/out/_UNFINISHED", b"")
    with refused("never finished"):
        sp.read(f"{bucket}/out")


def test_an_absent_object_is_named(bucket):
    with refused(f"{bucket}/absent.csv"):
        sp.read(f"{bucket}/absent.csv")
