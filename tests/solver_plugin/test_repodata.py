"""Channels are read from every form of index, and served in the form that a case asks for."""

import bz2
import hashlib
import json
import urllib.error
import urllib.request
from contextlib import closing

import msgspec
import pytest
import zstandard
from worlds import files_of, index_of, package, world_of, write_files

from pytest_conda_solvers._errors import CaseError
from pytest_conda_solvers._world.features import features_of
from pytest_conda_solvers._world.server import ChannelServer

TOOL = index_of(package("tool-2"))
SHARD_INDEX = "repodata_shards.msgpack.zst"


def packed(value):
    return zstandard.compress(msgspec.msgpack.encode(value))


def unpacked(data):
    return msgspec.msgpack.decode(zstandard.decompress(data))


def streamed(data):
    """Return a frame without its size, as a pipe through zstd writes it."""
    return zstandard.ZstdCompressor(write_content_size=False).compress(data)


@pytest.fixture(scope="module")
def get():
    """Fetch a path below a world's URL. A 404 gives None."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def fetch(world, path):
        with server.publish(world.url_key, world.served) as url:
            try:
                return opener.open(f"{url}/{path}").read()
            except urllib.error.HTTPError as error:
                error.close()
                if error.code != 404:
                    raise
                return None

    with closing(ChannelServer({})) as server:
        yield fetch


SHARD = packed(json.loads(index_of(package("tool-2"))))
DIGEST = hashlib.sha256(SHARD).digest()
FORMS = {
    "zst": {"repodata.json.zst": zstandard.compress(TOOL)},
    "zst from a pipe": {"repodata.json.zst": streamed(TOOL[:9]) + streamed(TOOL[9:])},
    "bz2": {"repodata.json.bz2": bz2.compress(TOOL)},
    "shards": {
        SHARD_INDEX: packed({"info": {"shards_base_url": "./s/"}, "shards": {"tool": DIGEST}}),
        f"s/{DIGEST.hex()}.msgpack.zst": SHARD,
    },
    "json beside an older zst": {
        "repodata.json": TOOL,
        "repodata.json.zst": zstandard.compress(index_of(package("tool-1"))),
    },
}


@pytest.mark.parametrize("files", FORMS.values(), ids=FORMS)
def test_a_folder_is_read_from_any_form_of_index(tmp_path, get, files):
    write_files(tmp_path / "mirror" / "linux-64", files)

    world = world_of(root=tmp_path, channels="mirror", specs_to_add="tool")

    assert files_of(world.available("tool")) == ["tool-2-0.tar.bz2"]
    served = json.loads(get(world, "mirror/linux-64/repodata.json"))
    assert list(served["packages"]) == ["tool-2-0.tar.bz2"]
    assert not features_of(world)


BAD_SUBDIRS = {
    "packages alone": ({"tool-2-0.conda": b""}, "holds tool-2-0.conda but no index"),
    "gzip": ({"repodata.json.gz": b""}, "holds repodata.json.gz but no index"),
    "not zst": ({"repodata.json.zst": TOOL}, r"repodata.json.zst is not repodata"),
    "cut short": ({"repodata.json.zst": zstandard.compress(TOOL)[:-9]}, "zst is not repodata"),
    "bz2 cut short": ({"repodata.json.bz2": bz2.compress(TOOL)[:-9]}, "bz2 is not repodata"),
    "missing shard": ({SHARD_INDEX: FORMS["shards"][SHARD_INDEX]}, DIGEST.hex()),
    "UTF-16": ({"repodata.json": TOOL.decode().encode("utf-16")}, "must be UTF-8"),
    "depends as text": (
        {"repodata.json": index_of(package("tool-2", depends="lib"))},
        r"tool-2-0.tar.bz2: .*depends",
    ),
    "malformed spec": (
        {"repodata.json": index_of(package("tool-2", depends=["lib[extras=[Big]]"]))},
        r"mirror/linux-64::tool-2-0 has .*malformed",
    ),
    "malformed version": ({"repodata.json": index_of(package("tool-2..1"))}, "tool-2..1-0"),
}


@pytest.mark.parametrize(("files", "message"), BAD_SUBDIRS.values(), ids=BAD_SUBDIRS)
def test_a_subdir_that_cannot_be_read_is_refused(tmp_path, files, message):
    write_files(tmp_path / "mirror" / "linux-64", files)
    write_files(tmp_path, {"mirror/noarch/repodata.json": b""})

    with pytest.raises(CaseError, match=message):
        world_of(root=tmp_path, channels="mirror", specs_to_add="tool").reach  # noqa: B018


@pytest.mark.parametrize("name", ["100%25", "a#b", "what?", "a@b", "a[1]"])
def test_a_folder_whose_name_means_something_in_a_url_is_refused(tmp_path, name):
    write_files(tmp_path, {f"{name}/noarch/repodata.json": TOOL, "ok/noarch/repodata.json": TOOL})

    assert world_of(root=tmp_path, channels="ok").available("tool")
    with pytest.raises(CaseError, match="Rename the folder") as error:
        world_of(root=tmp_path, channels=name)
    assert name in str(error.value)


def test_a_label_in_a_folder_is_a_channel(tmp_path, get):
    files = {"main/noarch/repodata.json": b"", "main/label/team/rc/noarch/repodata.json": TOOL}
    label = "main/label/team/rc"

    world = world_of(root=write_files(tmp_path, files), channels=label, prefix=f"{label}::tool-2-0")

    assert str(world.installed["tool"]) == f"{label}/noarch::tool-2-0"
    assert get(world, f"{label}/noarch/repodata.json") == TOOL
    assert features_of(world) == {"channel-labels"}


@pytest.mark.parametrize(
    ("served_as", "exists", "features"),
    [
        ("json", [True, False, False], set()),
        ("zst", [False, True, False], {"repodata-zst"}),
        ("shards", [False, False, True], {"repodata-shards"}),
        (["json", "zst", "shards"], [True, True, True], set()),
    ],
)
def test_only_the_forms_asked_for_exist(get, served_as, exists, features):
    world = world_of(package("tool-2"), repodata={"inline": {"served_as": served_as}})
    names = ("repodata.json", "repodata.json.zst", SHARD_INDEX)

    for subdir in ("linux-64", "noarch"):
        assert [get(world, f"inline/{subdir}/{name}") is not None for name in names] == exists
    assert features_of(world) == features


def test_a_subdirs_own_settings_come_before_the_channels(get):
    settings = {
        "inline/noarch": {"served_as": "json"},
        "inline": {"served_as": "zst", "base_url": "x"},
    }

    world = world_of(package("tool-2"), repodata=settings)

    assert json.loads(get(world, "inline/noarch/repodata.json"))["info"]["base_url"] == "x"
    assert b"tool-2-0" in zstandard.decompress(get(world, "inline/linux-64/repodata.json.zst"))


VARIED = [
    package("tool-1", removed=True),
    package("tool-2", removed=True, still_listed=True, md5="ab" * 16),
    package("tool-3", v3=True, format="conda", flags="cuda", extra_depends={"plot": "chart"}),
]


def test_the_index_has_each_record_in_its_place(get):
    world = world_of(*VARIED, specs_to_add="tool", repodata={"inline": {"base_url": "../pool"}})

    index = json.loads(get(world, "inline/linux-64/repodata.json"))

    assert index["removed"] == ["tool-1-0.tar.bz2", "tool-2-0.tar.bz2"]
    assert (list(index["packages"]), index["packages.conda"]) == (["tool-2-0.tar.bz2"], {})
    revised = index["v3"]["conda"]["tool-3-0"]
    assert (revised["flags"], revised["extra_depends"]) == (["cuda"], {"plot": ["chart"]})
    assert not revised.keys() & {"v3", "removed", "format"}
    assert index["info"]["repodata_revisions"] == {"v3": {"n_packages": 1}}
    assert (index["info"]["base_url"], index["repodata_version"]) == ("../pool", 2)
    assert [(r.version, r.removed, r.v3) for r in world.available("tool")] == [
        ("2", True, False),
        ("3", False, True),
    ]
    assert features_of(world) == {"removed", "repodata-v3", "base-url"}


def test_a_shard_is_found_by_its_digest(get):
    world = world_of(*VARIED, package("other-1"), repodata={"inline": {"served_as": "shards"}})

    index = unpacked(get(world, f"inline/linux-64/{SHARD_INDEX}"))
    data = get(world, f"inline/linux-64/shards/{index['shards']['tool'].hex()}.msgpack.zst")

    assert (index["version"], set(index["shards"])) == (1, {"tool", "other"})
    assert hashlib.sha256(data).digest() == index["shards"]["tool"]
    shard = unpacked(data)
    assert shard["packages"]["tool-2-0.tar.bz2"]["md5"] == b"\xab" * 16
    assert len(shard["v3"]["conda"]["tool-3-0"]["sha256"]) == 32
    assert (len(shard["packages"]), len(shard["removed"]), len(shard["v3"])) == (1, 2, 1)


@pytest.mark.parametrize(
    ("base_url", "folder"),
    [
        (None, "http://root/inline/linux-64"),
        ("../pool/", "http://root/inline/pool"),
        ("files", "http://root/inline/linux-64/files"),
        ("https://packages.invalid/x/", "https://packages.invalid/x"),
    ],
)
def test_base_url_says_where_a_file_is(base_url, folder):
    world = world_of(package("tool-2"), repodata={"inline": {"base_url": base_url}})

    assert world.url_of(world.available("tool")[0], "http://root") == f"{folder}/tool-2-0.tar.bz2"


def test_worlds_that_serve_other_bytes_have_other_urls():
    settings = [{}, {"inline": {"served_as": "zst"}}, {"inline": {"base_url": "x"}}]

    assert len({world_of(package("tool-2"), repodata=each).url_key for each in settings}) == 3
