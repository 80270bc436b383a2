"""``audit`` on whole channels: its verdicts, its reasons and its reports."""

import itertools
import json
import random
from pathlib import Path

import pytest
from channel_folders import findings, kinds, record, write_channel
from small_worlds import all_states, random_input, world_of

from pytest_conda_solvers._cases.suite import load_suite
from pytest_conda_solvers._channels import descent
from pytest_conda_solvers._oracle.rules import Rules, broken_rules
from pytest_conda_solvers._specs import Reading

LAB = [
    record("libfoo 2"),
    record("mid 1", "libfoo <2"),
    record("top 1", "mid"),
    record("old 1", "gone"),
    record("old 2", "libfoo"),
    record("ssl 1"),
    record("ssl 3"),
    record("curl 1", "ssl 3"),
    record("clash 1", "curl", "ssl 1"),
    record("above 1", "clash"),
    record("gpu 1", "__cuda >=12"),
    record("trainer 1", "gpu"),
    record("fresh 1", "__glibc >=2.34"),
    record("shell 1", "__win", "pywin32", subdir="noarch"),
]


def installable_by_brute_force(packages, cuda):
    world = world_of(packages=packages, override_cuda=cuda)
    rules = Rules(world, Reading.USUAL)
    valid = (state for state in all_states(world) if not broken_rules(rules, state))
    return {f"{each.name} {each.version}" for state in valid for each in state}


@pytest.mark.parametrize("by_descent", [True, False])
def test_the_verdicts_equal_brute_force(cli, monkeypatch, by_descent):
    if not by_descent:
        monkeypatch.setattr(descent.Descent, "any_state", lambda *arguments: None)
    rng, seen = random.Random(by_descent), set()
    for number in range(150):
        packages = random_input(rng)["packages"]
        write_channel(f"c{number}", *(record(f"{p['name']} {p['version']}") | p for p in packages))
        here = installable_by_brute_force(packages, "")
        systems = (installable_by_brute_force(packages, cuda) for cuda in ("1", "2", "2.5", "3"))
        elsewhere = set(itertools.chain(*systems))
        every = {f"{p['name']} {p['version']}" for p in packages}
        expected = {key: "system" if key in elsewhere else "broken" for key in every - here}

        status, found = findings(cli, "-c", f"./c{number}", "--all-versions")

        assert kinds(found) == expected, packages
        assert status == int("broken" in expected.values())
        assert all(each["reasons"] for each in found.values())
        seen.update(each["cause"].split()[0] for each in found.values())
    assert seen == {"nothing", "the", "requirements"}


def test_findings_are_grouped_by_their_root_cause(cli):
    status, out, _ = cli("audit", "-c", write_channel("lab", *LAB))

    assert status == 1
    assert [line for line in out.splitlines() if "because" in line] == [
        "2 packages are broken, because nothing provides libfoo <2",
        "2 packages are broken, because requirements on ssl conflict",
        "2 packages need another system, because the system lacks __cuda >=12",
        "1 package needs another system, because the system lacks __glibc >=2.34",
        "1 package is for another platform, because the system lacks __win",
    ]
    assert "  mid 1 0, top 1 0\n    mid 1 0 needs libfoo <2, but there is only libfoo 2.\n" in out
    assert "curl needs ssl 3." in out


def test_only_the_newest_version_is_asked_of_by_default(cli):
    lab = write_channel("lab", *LAB)

    assert findings(cli, "-c", lab, "old") == (0, {})
    assert kinds(findings(cli, "-c", lab, "old", "--all-versions")[1]) == {"old 1": "broken"}


def test_a_need_for_another_system_is_no_failure_and_an_option_meets_it(cli):
    lab = write_channel("lab", *LAB)

    status, found = findings(cli, "-c", lab, "trainer", "shell")

    assert (status, kinds(found)) == (0, {"trainer 1": "system", "shell 1": "platform"})
    assert findings(cli, "-c", lab, "trainer", "--virtual=cuda=12.4") == (0, {})


@pytest.mark.parametrize(
    "records",
    [
        [record("app 1", "__cuda", "gone")],
        [record("app 1", "__win")],
        [record("app 1", "__cuda >=12", "lib"), record("lib 1", constrains=["__cuda <12"])],
        [
            record("app 1", "lib", subdir="noarch"),
            record("lib 1 unix", "gone", subdir="noarch"),
            record("lib 2 win", "__win", subdir="noarch"),
        ],
    ],
)
def test_a_virtual_package_excuses_no_record_that_no_system_could_install(cli, records):
    status, found = findings(cli, "-c", write_channel("lab", *records), "app")

    assert (status, kinds(found)) == (1, {"app 1": "broken"})


def test_a_malformed_record_is_broken_and_the_rest_is_still_asked_of(cli):
    records = [record("bad 1", "lib >=>2"), record("user 1", "bad"), record("odd 1..2")]

    _, found = findings(cli, "-c", write_channel("lab", *records, record("lib 1")))

    assert kinds(found) == {"bad 1": "broken", "user 1": "broken", "odd 1..2": "broken"}
    assert found["bad 1"]["cause"].startswith('"lib >=>2" is malformed')


def test_later_channels_are_built_on_and_not_audited(cli):
    own = write_channel("own", record("app 1", "lib 1"), record("lib 2"))
    base = write_channel("base", record("lib 1"), record("rotten 1", "gone"))

    assert findings(cli, "-c", own, "-c", base) == (0, {})
    _, found = findings(cli, "-c", own, "-c", base, "--strict-channel-priority")
    assert found["app 1"]["cause"] == "strict priority hides lib of base"


def test_a_long_chain_keeps_its_reasons_short(cli):
    chain = [record(f"p{n} 1", f"p{n + 1}") for n in range(2000)]

    _, found = findings(cli, "-c", write_channel("lab", *chain))

    reasons = found["p0 1"]["reasons"]
    assert {each["cause"] for each in found.values()} == {"nothing provides p2000"}
    assert len(reasons) == 8
    assert (reasons[1], reasons[-1]) == ("...", "p1999 1 0 needs p2000, which no channel has.")


def test_jobs_and_platforms_give_the_same_verdicts(cli):
    lab = write_channel("lab", *LAB, record("mac 1", "libfoo", subdir="osx-arm64"))
    options = ("-c", lab, "--platform=linux-64", "--platform=osx-arm64", "--json=-")

    alone, shared = (json.loads(cli("audit", *options, f"--jobs={n}")[1]) for n in (1, 3))

    def verdicts(report):
        return [[(f["name"], f["kind"]) for f in p["findings"]] for p in report["platforms"]]

    assert verdicts(alone) == verdicts(shared)
    assert verdicts(alone)[1] == [("mac", "broken"), ("shell", "platform")]
    assert [part["asked"] for part in shared["platforms"]] == [12, 2]


def test_every_format_has_the_cause_as_text_and_no_path(cli):
    lab = write_channel("my lab é", record("app 1", "lib[build='<img src=x>']"))

    status, out, _ = cli("audit", "-c", lab, "--json=r.json", "--markdown=r.md", "--html=r.html")

    stored, markdown, page = (Path(f"r.{x}").read_text("utf-8") for x in ("json", "md", "html"))
    assert status == 1
    assert markdown.startswith("**Failed.** ")
    for report in (out, stored, markdown, page):
        assert "nothing provides lib" in report
        assert str(Path.cwd()) not in report
    assert "<img" not in page
    assert cli("audit", "-c", lab, "--json=r.json", "--markdown=r.md", "--html=r.html")[0] == 1


def test_a_report_replaces_no_other_file(cli):
    status, _, err = cli(
        "audit", "-c", write_channel("lab", *LAB), "--json=lab/noarch/repodata.json"
    )

    assert (status, "would overwrite" in err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tpo"], 'lab has no package "tpo". Did you mean "top"?'),
        (["--platform=win-64"], "lab has no record for win-64 or noarch"),
        (["--sample=3"], "Name a backend"),
    ],
)
def test_a_question_that_would_test_nothing_is_an_error(cli, arguments, message):
    status, _, err = cli("audit", "-c", write_channel("lab", record("top 1")), *arguments)

    assert (status, message in err) == (2, True)


@pytest.mark.parametrize("solver", ["py-rattler", "micromamba"])
def test_a_backend_that_agrees_adds_no_finding(cli, solver):
    lab = write_channel("lab", *LAB)

    _, out, _ = cli("audit", "-c", lab, f"--solver={solver}")

    assert f"Asked of 12 records of newest versions, and put 12 to {solver}." in out
    assert "disputed" not in out
    assert not Path("audit-cases").exists()


def test_a_sample_limits_the_questions(cli):
    _, out, _ = cli("audit", "-c", write_channel("lab", *LAB), "--solver=py-rattler", "--sample=2")

    assert "put 2 to py-rattler" in out


def test_a_disagreement_becomes_a_reduced_case_that_fails_on_that_backend(cli):
    """libmamba installs a record against its own constraint, which is a known fault."""
    lab = write_channel("lab", *LAB, record("app 1", "old", constrains=["app <1"]))

    status, found = findings(cli, "-c", lab, "app", "--solver=libmamba", "--solver=py-rattler")

    (path,) = Path("audit-cases").iterdir()
    (entry,) = load_suite(path)
    assert (status, kinds(found)) == (1, {"app 1": "disagreement"})
    assert found["app 1"]["reasons"] == [f"Reduced to {path.as_posix()}."]
    assert len(entry.spec.input.packages) <= 3
    assert cli("compare", path, "--solver=libmamba")[0] == 1
    assert cli("compare", path, "--solver=py-rattler")[0] == 0
