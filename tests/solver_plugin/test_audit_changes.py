"""``audit --before`` and ``--patch``: what a change to a channel does."""

import json
import random
from pathlib import Path

import pytest
from channel_folders import file_of, findings, kinds, record, write_channel
from small_worlds import random_input

from pytest_conda_solvers._channels import descent

LAB = [
    *(record(f"lib {n}") for n in (1, 2)),
    *(record(f"mid {n}", "lib") for n in (1, 4, 5)),
    record("app 1", "mid", "lib >=2"),
    record("strict 1", "mid >=4", "lib >=2"),
    record("strict 0.1"),
    record("needy 1", "gone"),
    record("aside 1"),
]


def write_patch(path="patch.json", **instructions):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps({"patch_instructions_version": 1, **instructions}))
    return f"--patch={path}"


CAP = {f"mid-{n}-0.tar.bz2": {"depends": ["lib <2"]} for n in (4, 5)}


@pytest.mark.parametrize("by_descent", [True, False])
def test_a_cap_shows_what_is_lost_and_what_falls(cli, monkeypatch, by_descent):
    if not by_descent:
        monkeypatch.setattr(descent.Descent, "_search", lambda *arguments: None)

    status, found = findings(cli, "-c", write_channel("lab", *LAB), write_patch(packages=CAP))

    assert (status, kinds(found)) == (1, {"app 1": "older", "mid 5": "older", "strict 1": "lost"})
    assert found["app 1"]["reasons"] == ["With app 1 0, mid falls from 5 to 1."]
    assert found["mid 5"]["reasons"] == ["With mid 5 0, lib falls from 2 to 1."]
    assert found["strict 1"]["reasons"][-1] == "A request for strict gets 0.1 at best."


def test_only_what_the_change_can_reach_is_asked_of(cli):
    patch = write_patch(packages={"mid-1-0.tar.bz2": {"depends": []}})

    status, out, _ = cli("audit", "-c", write_channel("lab", *LAB), patch)

    assert status == 0
    assert "no answer changes. The change reaches 1 record of newest versions." in out


def test_a_repair_is_shown_and_is_no_failure(cli):
    patch = write_patch(packages={"needy-1-0.tar.bz2": {"depends": None}})

    status, found = findings(cli, "-c", write_channel("lab", *LAB), patch)

    assert (status, kinds(found)) == (0, {"needy 1": "gained"})


@pytest.mark.parametrize(
    ("instructions", "cause"),
    [
        ({"remove": ["aside-1-0.tar.bz2"]}, "it was removed"),
        ({"revoke": ["aside-1-0.tar.bz2"]}, "nothing provides package_has_been_revoked"),
        ({"packages": {"aside-1-0.tar.bz2": {"depends": ["lib >=>"]}}}, '"lib >=>" is malformed'),
        ({"packages": {"aside-1-0.tar.bz2": {"depends": ["__cuda"]}}}, "the system lacks __cuda"),
    ],
)
def test_each_way_to_lose_a_record_is_named(cli, instructions, cause):
    status, found = findings(cli, "-c", write_channel("lab", *LAB), write_patch(**instructions))

    assert (status, kinds(found)) == (1, {"aside 1": "lost"})
    assert found["aside 1"]["cause"].startswith(cause)


def test_a_patch_of_the_old_format_holds_for_its_twin_and_a_folder_for_each_subdir(cli):
    index = Path(write_channel("lab", record("app 1")), "linux-64", "repodata.json")
    index.write_text(json.dumps({"packages.conda": {"app-1-0.conda": record("app 1")}}))
    changes = {"app-1-0.tar.bz2": {"depends": ["gone"]}, "other-1-0.tar.bz2": {}}
    write_patch("patches/linux-64/patch_instructions.json", packages=changes)

    status, out, _ = cli("audit", "-c", "./lab", "--patch=patches")

    assert status == 1
    assert "1 package can no longer be installed, because nothing provides gone" in out
    assert "1, such as other-1-0.tar.bz2" in out


@pytest.mark.parametrize(
    ("path", "instructions", "message"),
    [
        ("osx-64/p.json", {"packages": CAP}, "changes no record of linux-64, noarch"),
        ("p.json", {"package": CAP}, "unknown field `package`"),
    ],
)
def test_a_patch_that_would_do_nothing_is_an_error(cli, path, instructions, message):
    status, _, err = cli(
        "audit", "-c", write_channel("lab", *LAB), write_patch(path, **instructions)
    )

    assert (status, message in err) == (2, True)


def test_an_upload_that_cannot_be_installed_fails_and_one_that_replaces_another_does_not(cli):
    before = write_channel("before", record("app 1"), record("tool 1"))
    after = write_channel("after", record("app 1"), record("app 2", "gone"), record("tool 2"))

    status, found = findings(cli, "-c", after, "--before", before)

    assert (status, kinds(found)) == (1, {"app 2": "lost"})
    assert found["app 2"]["reasons"][-1] == "A request for app gets 1 at best."


def test_a_change_reaches_back_through_the_channel_that_is_built_on(cli):
    base = write_channel("base", record("glue 1", "lib 1"))
    before = write_channel("before", record("app 1", "glue"), record("lib 1"), record("lib 2"))
    after = write_channel("after", record("app 1", "glue"), record("lib 2"))

    assert kinds(findings(cli, "-c", after, "-c", base, "--before", before)[1]) == {"app 1": "lost"}


def test_what_is_lost_and_gained_is_the_difference_of_two_whole_audits(cli):
    rng, health, seen = random.Random(0), {None: 2, "system": 1, "broken": 0}, set()
    for number in range(120):
        old = [record(f"{p['name']} {p['version']}") | p for p in random_input(rng)["packages"]]
        edited, model = rng.choice(old), rng.choice(random_input(rng)["packages"])
        changes = {key: model[key] for key in ("depends", "constrains")}
        before = write_channel(f"old{number}", *old)
        after = write_channel(f"new{number}", *(r | changes if r is edited else r for r in old))
        was, now = (kinds(findings(cli, "-c", c, "--all-versions")[1]) for c in (before, after))
        moves = {key: health[now.get(key)] - health[was.get(key)] for key in {*was, *now}}
        patch = write_patch(packages={file_of(edited): changes})

        found = findings(cli, "-c", before, patch, "--all-versions")[1]

        turned = {key: kind for key, kind in kinds(found).items() if kind != "older"}
        assert turned == {key: "gained" if m > 0 else "lost" for key, m in moves.items() if m}
        seen.update(kinds(found).values())
    assert seen == {"lost", "gained", "older"}
