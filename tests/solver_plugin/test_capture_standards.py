"""capture keeps what the newer standards put into channels, and can add steps."""

import json
import sys

import pytest
from conda_user import captured_case, captured_packages, record, user  # noqa: F401
from worlds import write_files

from pytest_conda_solvers._world.records import Record
from pytest_conda_solvers._world.repodata import document_of, shard_files

# ruff: noqa: F811  (the fixture "user" is imported)


def capture(cli, *args):
    status, out, err = cli("capture", *args)
    assert status == 0, out + err
    return out, captured_case()


def amend(user, channel, **keys):
    path = user.channels / channel / "linux-64" / "repodata.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))


def test_extras_flags_conditions_and_v3_records_are_kept(user, cli):
    groups = {"plot": ['chart[version="<2"]'], "unused": ["other"]}
    user.publish(record("chart-1"), record("chart-2"), record("shim-1"), record("other-1"))
    app = record("app-1", 'shim[when="__win"]', extra_depends=groups, flags=["cuda"])
    amend(user, "main", v3={"conda": {"app-1-0": app | {"indexed_timestamp": 1_700_000_000_000}}})

    _, case = capture(cli, "create", "--solver=rattler", 'app[extras="plot"]')

    assert captured_packages() == ["app-1", "chart-1", "shim-1"]
    written = next(p for p in case["input"]["packages"] if p["name"] == "app")
    assert (written["v3"], written["flags"], written["extra_depends"]) == (True, ["cuda"], groups)
    assert written["indexed_timestamp"] == 1_700_000_000_000


def test_labels_relations_and_base_url_are_kept_under_neutral_names(user, cli):
    user.publish(record("lib-1"))
    user.publish(record("lib-2"), record("lib-3"), channel="main/label/secret")
    info = {
        "base_url": "https://secret.invalid/files/",
        "channel_relations": {"overrides": "../..", "base": "../../../unlisted"},
    }
    removed = ["lib-3-0.tar.bz2", "lib-0-0.tar.bz2"]
    amend(user, "main/label/secret", info=info, removed=removed, repodata_version=2)

    out, case = capture(cli, "create", "--solver=classic", "-c", "main/label/secret", "lib")

    label = "channel-1/label/label-1"
    assert case["input"]["channels"] == [label, "channel-1"]
    assert case["input"]["repodata"] == {
        f"{label}/linux-64": {
            "base_url": f"https://packages.invalid/{label}/linux-64/",
            "channel_relations": {"overrides": "../../../channel-1"},
        }
    }
    assert [p["version"] for p in case["input"]["packages"] if p.get("still_listed")] == ["3"]
    assert "unlisted. conda does not follow it" in out
    assert "secret" not in json.dumps(case)


def test_a_channel_that_has_only_shards_is_captured_as_one(user, cli):
    packages = [record("app-1", "lib"), record("lib-1"), record("other-1")]
    records = [Record("", "linux-64", f"{p['name']}-1-0.conda", p) for p in packages]
    for subdir, held in (("linux-64", records), ("noarch", [])):
        write_files(user.channels / "main" / subdir, shard_files(document_of(subdir, held), subdir))

    _, case = capture(cli, "create", "--solver=libmamba", "app")

    assert captured_packages() == ["app-1", "lib-1"]
    assert case["input"]["repodata"] == {"channel-1": {"served_as": ["shards"]}}


@pytest.mark.skipif(sys.platform != "linux", reason="osx has to be a foreign system")
@pytest.mark.parametrize(("override", "version", "lib"), [(None, "13.0", 2), ("10.9", "10.9", 1)])
def test_a_foreign_system_has_a_real_version(user, cli, monkeypatch, override, version, lib):
    needs = {"lib-1": "__osx >=10", "lib-2": "__osx >=11"}
    user.publish(*(record(name, spec, subdir="noarch") for name, spec in needs.items()))
    if override:
        monkeypatch.setenv("CONDA_OVERRIDE_OSX", override)

    out, case = capture(cli, "create", "--platform", "osx-arm64", "lib")

    assert case["input"]["virtual_packages"]["__osx"] == version
    assert case["output"]["final_state"] == [f"channel-1/noarch::lib-{lib}-0"]
    assert ("CONDA_OVERRIDE_OSX" in out) == (not override)


def test_later_commands_become_steps(user, cli, run):
    user.publish(
        record("app-1", "lib"), record("lib-1"), record("lib-2"), record("tool-1", "lib 2")
    )
    then = ["conda install main::tool lib=2", "install app=2", "remove app"]

    _, case = capture(cli, "create", "app", "lib=1", *(f"--then={line}" for line in then))

    install, refused, remove = case["steps"]
    assert install["description"] == "conda install multichannel-1::tool lib=2"
    assert install["output"]["unlink_precs"] == ["channel-1/linux-64::lib-1-0"]
    assert refused["error"]["exception"].startswith("PackagesNotFound")
    assert remove["output"]["unlink_precs"] == ["channel-1/linux-64::app-1-0"]
    run().assert_outcomes(passed=1)


@pytest.mark.parametrize("line", ["create app", "install", "install -c other app", "install 'a"])
def test_a_step_that_a_case_cannot_hold_is_refused(user, cli, line):
    status, _, err = cli("capture", "create", "app", "--then", line)

    assert status == 2
    assert "--then" in err
