"""Channels by name, URL and folder. One that cannot be read is an error, and no secret is shown."""

import base64
from pathlib import Path

import pytest
from channel_folders import findings, kinds, record, served, write_channel
from conda.base.context import reset_context

from pytest_conda_solvers._world.repodata import compressed, read_index, shard_files

LAB = [record("app 1", "lib"), record("lib 1"), record("needy 1", "gone")]


@pytest.fixture(autouse=True)
def _own_cache(pytester):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONDA_PKGS_DIRS", str(pytester.path / "pkgs"))
        patch.setenv("CONDA_REMOTE_MAX_RETRIES", "0")
        patch.setenv("NO_PROXY", "127.0.0.1")
        yield
    reset_context()


@pytest.mark.parametrize("form", ["url", "name", "file", "zst", "shards"])
def test_each_form_gives_the_same_audit(cli, monkeypatch, form):
    folder = Path(write_channel("site/lab", *LAB))
    for index in list(folder.glob("*/repodata.json")) if form in ("zst", "shards") else ():
        data, document = read_index(index)
        files = shard_files(document, index.parent.name)
        for name, content in (
            files.items() if form == "shards" else [(f"{index.name}.zst", compressed(data))]
        ):
            (index.parent / name).parent.mkdir(exist_ok=True)
            (index.parent / name).write_bytes(content)
        index.unlink()

    with served("site") as host:
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"http://{host}")
        channel = {"name": "lab", "file": folder.as_uri()}.get(form, f"http://{host}/lab")

        assert kinds(findings(cli, "-c", channel)[1]) == {"needy 1": "broken"}


@pytest.mark.parametrize("status", [401, 403, 500])
@pytest.mark.parametrize("subdir", ["linux-64", "noarch"])
def test_a_subdir_that_cannot_be_read_is_not_taken_for_empty(cli, status, subdir):
    own = write_channel("own", record("tool 1"))
    write_channel("site/t/tk-secret/lab", *LAB)

    with served("site", lambda request: status if subdir in request.path else None) as host:
        results = [
            cli(*command, "-c", own, "-c", f"http://ann:hunter2@{host}/t/tk-secret/lab")
            for command in (["audit"], ["installable", "tool"])
        ]

    for code, out, err in results:
        assert (code, out) == (2, "")
        assert f"/{subdir} cannot be read" in err
        assert "hunter2" not in err
        assert "tk-secret" not in err


def test_a_channel_that_is_not_there_is_an_error(cli):
    own = write_channel("own", record("tool 1"))
    Path("unindexed/linux-64").mkdir(parents=True)
    Path(write_channel("unindexed"), "linux-64", "tool-1-0.conda").touch()
    Path(write_channel("cut", *LAB), "linux-64", "repodata.json").write_text('{"packages": {')

    with served(".") as host:
        wrong = {
            f"http://{host}/typo": "is no channel",
            "./typo": "is no channel",
            "./unindexed": "but no index",
            "./cut": "is not repodata",
        }
        results = {message: cli("audit", "-c", own, "-c", c) for c, message in wrong.items()}
    results["cannot be read"] = cli("audit", "-c", own, "-c", f"http://{host}/own")

    assert [m for m, (status, _, err) in results.items() if status != 2 or m not in err] == []


@pytest.mark.parametrize("path", ["t/tk-secret/lab", "t/tk-secret/org/lab/label/dev"])
def test_credentials_are_sent_and_stand_in_no_report(cli, path):
    write_channel(f"site/{path}", *LAB)
    login = f"Basic {base64.b64encode(b'ann:hunter2').decode()}"

    with served("site", lambda r: None if r.headers["Authorization"] == login else 401) as host:
        url = f"http://ann:hunter2@{host}/{path}"
        audit = cli("audit", "-c", url, "--json=r.json", "--markdown=r.md", "--html=r.html")
        check = cli("installable", f"{url}::needy", "-c", url)

    assert (audit[0], check[0]) == (1, 1)
    assert "needy needs gone" in check[1]
    for text in (*audit[1:], *check[1:], *(path.read_text("utf-8") for path in Path().glob("r.*"))):
        assert "hunter2" not in text
        assert "tk-secret" not in text


def test_a_channel_brings_in_its_base_and_is_still_the_one_audited(cli):
    write_channel("base", record("lib 1"), record("rotten 1", "gone"))
    own = write_channel("own", record("app 1", "lib"), channel_relations={"base": "../base"})

    status, out, _ = cli("audit", "-c", own)

    assert status == 0
    assert "Channels: base (2 records), own (1 record)." in out
