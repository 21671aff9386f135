"""Unmodified fsspec, pandas, pyarrow and HdfsCLI read and write through WebHDFS."""

import random
from pathlib import Path

import fsspec
import hdfs
import pandas
import pyarrow
import pyarrow.dataset
import pytest
import requests
from conftest import Cluster
from fsspec import AbstractFileSystem

NAME = "a b+c%20象"
NOISE = random.Random(1).randbytes(9_500_000)
FRAME = pandas.DataFrame(
    {
        "number": range(200_000),
        "city": ["Zürich", "東京", 'quote", comma', "Lagos"] * 50_000,
        "year": [2024, 2025] * 100_000,
    }
)


@pytest.fixture
def address(cluster: Cluster) -> str:
    return str(cluster.status()["web"]).removeprefix("http://")


def connect(address: str, **credentials: str) -> AbstractFileSystem:
    host, port = address.split(":")
    return fsspec.filesystem("webhdfs", host=host, port=int(port), **credentials)


@pytest.fixture
def files(cluster: Cluster, address: str) -> AbstractFileSystem:
    return connect(address, token=cluster.token())


def test_pandas_writes_and_reads_csv(cluster: Cluster, address: str) -> None:
    url, options = f"webhdfs://{address}/frames/cities.csv", {"token": cluster.token()}
    FRAME.to_csv(url, index=False, storage_options=options)
    assert cluster.run("fs", "cat", "/frames/cities.csv").decode() == FRAME.to_csv(index=False)
    pandas.testing.assert_frame_equal(pandas.read_csv(url, storage_options=options), FRAME)


def test_pandas_writes_and_reads_parquet(cluster: Cluster, address: str) -> None:
    url, options = f"webhdfs://{address}/frames/cities.parquet", {"token": cluster.token()}
    FRAME.to_parquet(url, storage_options=options, row_group_size=30_000)
    pandas.testing.assert_frame_equal(pandas.read_parquet(url, storage_options=options), FRAME)


def test_pyarrow_writes_and_filters_a_partitioned_dataset(files: AbstractFileSystem) -> None:
    where = {"format": "parquet", "filesystem": files}
    table = pyarrow.Table.from_pandas(FRAME)
    pyarrow.dataset.write_dataset(
        table, "/dataset", partitioning=["year"], partitioning_flavor="hive", **where
    )
    dataset = pyarrow.dataset.dataset("/dataset", partitioning="hive", **where)
    found = dataset.to_table(columns=["number"], filter=pyarrow.dataset.field("year") == 2025)
    assert sorted(found["number"].to_pylist()) == list(range(1, 200_000, 2))


def test_fsspec_writes_in_pieces_and_seeks(cluster: Cluster, files: AbstractFileSystem) -> None:
    path = f"/fsspec/{NAME}"
    with files.open(path, "wb") as file:
        for start in range(0, len(NOISE), 1_000_000):
            file.write(NOISE[start : start + 1_000_000])
    assert cluster.run("fs", "cat", path) == NOISE
    with files.open(path) as file:
        file.seek(5_000_001)
        assert file.read(10) == NOISE[5_000_001:5_000_011]
    assert files.ukey(path)["algorithm"] == "BLAKE3"


def test_fsspec_rearranges_files(files: AbstractFileSystem) -> None:
    files.makedirs("/tree/deep", exist_ok=True)
    with files.transaction, files.open("/tree/a.txt", "wb") as file:
        file.write(b"text")
    files.cp("/tree/a.txt", "/tree/b.txt")
    files.mv("/tree/a.txt", "/tree/deep/c.txt")
    files.chmod("/tree/b.txt", "600")
    files.set_replication("/tree/b.txt", 2)
    assert files.glob("/tree/**/*.txt") == ["/tree/b.txt", "/tree/deep/c.txt"]
    assert files.content_summary("/tree")["spaceConsumed"] == 4 * 2 + 4 * 3
    files.rm("/tree", recursive=True)
    with pytest.raises(FileNotFoundError):
        files.cat("/tree/b.txt")


def test_fsspec_is_refused_without_a_token(address: str) -> None:
    with pytest.raises(PermissionError, match="sengi token"):
        connect(address, user="root").ls("/")


def test_fsspec_never_takes_an_error_for_contents(
    cluster: Cluster, files: AbstractFileSystem
) -> None:
    cluster.put("/vanishing/file", b"x" * 1000)

    def delete_between_the_steps(response: requests.Response, **_: object) -> None:
        if response.is_redirect:
            cluster.run("fs", "rm", "-skipTrash", "/vanishing/file")

    files.session.hooks["response"].append(delete_between_the_steps)
    with pytest.raises(OSError):
        files.cat("/vanishing/file")


def test_hdfscli_works_in_a_users_home(cluster: Cluster, address: str, tmp_path: Path) -> None:
    client = hdfs.TokenClient(f"http://{address}", cluster.token("--user=ann"))
    with client.write(NAME) as writer:
        writer.write(NOISE)
    client.write(NAME, b"end", append=True)
    assert cluster.run("fs", "cat", f"/user/ann/{NAME}") == NOISE + b"end"
    with client.read(NAME, offset=len(NOISE) - 2, length=4) as reader:
        assert reader.read() == NOISE[-2:] + b"en"
    with pytest.raises(hdfs.HdfsError, match="exists"):
        client.write(NAME, b"again")
    with pytest.raises(hdfs.HdfsError, match="Permission denied"):
        client.write("/not-hers", b"")

    (tmp_path / "up/inner").mkdir(parents=True)
    (tmp_path / "up/inner/file").write_text("contents")
    client.upload("tree", str(tmp_path / "up"))
    client.rename("tree", "moved")
    client.set_times("moved", modification_time=1000)
    assert client.status("moved")["modificationTime"] == 1000
    assert [names for _, _, names in client.walk("moved")] == [[], ["file"]]
    client.download("moved", str(tmp_path / "down"))
    assert (tmp_path / "down/inner/file").read_text() == "contents"
    assert client.delete("moved", recursive=True, skip_trash=False)
    assert client.list("") == [".Trash", NAME]
