"""The why command, as its user sees it."""

import shlex

import pytest
from cases import HELD_BACK, PACKAGES, case, conflict, suite

APP, *LIBS = PACKAGES
LOOSE = [{**APP, "depends": ["lib"]}, *LIBS]
TRADE = [*LOOSE, {**APP, "version": "2"}]
OBSERVED = {"origin": "capture", "backend": "solver 1.0", "observed": True}


def captured(*state, **given):
    """The recorded answer is used, so no backend runs."""
    return case(given=given, output={"final_state": list(state)}, provenance=OBSERVED)


@pytest.fixture
def why(cli, write_suite):
    def ask(entry, *args):
        status, out, err = cli("why", write_suite(suite(entry), "my cases é.yaml"), *args)
        assert (status, err) == (0, "")
        return out.splitlines()

    return ask


def test_a_conflict(why):
    assert why(conflict()) == [
        "No valid state exists:",
        "  The request is for app.",
        "  The request is for lib 2.",
        "  app needs lib <2.",
    ]


@pytest.mark.parametrize(
    ("given", "sentence"),
    [
        ({"packages": [APP]}, "app needs lib <2, which no channel has."),
        ({"packages": [APP, LIBS[1]]}, "app needs lib <2, but there is only lib 2."),
        ({"pinned_packages": "lib 2"}, "A pin allows only lib 2."),
        (
            {"packages": [{**APP, "depends": "__cuda >=12"}], "override_cuda": "11"},
            "app needs __cuda >=12, but the system has __cuda 11.",
        ),
        (
            {"packages": [APP, {**LIBS[0], "removed": True}]},
            "app needs lib <2, but inline/linux-64::lib-1-0 was removed.",
        ),
        (
            {"prefix": "lib-2-0", "history_specs": "lib >=2"},
            "The history asks for lib >=2.",
        ),
        (
            {
                "packages": [APP, {**LIBS[0], "channel": "low"}, LIBS[1]],
                "channels": ["inline", "low"],
                "channel_priority": "strict",
            },
            "Strict priority hides lib <2, because the higher channel inline has lib.",
        ),
    ],
)
def test_each_kind_of_obstacle_is_named(given, sentence, why):
    assert f"  {sentence}" in why(case(given=given))


def test_a_case_without_a_conflict_points_to_the_other_questions(why):
    assert why(case()) == [
        "A valid state exists: app-1-0, lib-1-0.",
        "Ask about a package with --not SPEC or --has SPEC.",
    ]


def test_not_what_no_state_has(why):
    assert why(case(), "--not", "lib>=2") == [
        "No valid state has lib>=2:",
        "  You want lib>=2.",
        "  The request is for app.",
        "  app needs lib <2.",
    ]


def test_not_takes_a_glob(why):
    assert why(case(), "--not", "l*>=2")[-1] == "  app needs lib <2."


def test_not_what_the_capture_left_out(why):
    entry = captured("app-1-0", "lib-1-0", packages=[APP, LIBS[0]])

    assert why(entry, "--not", "lib>=2")[-1] == "  app needs lib <2."
    assert "capture it again with app>=2" in why(entry, "--not", "app>=2")[-1]


def test_not_what_has_a_price(why):
    assert why(captured("app-2-0", "lib-1-0", packages=TRADE), "--not", "lib 2") == [
        "A valid state has lib 2: app-1-0, lib-2-0. Against the answer of solver 1.0:",
        "  newer: lib 1 -> 2",
        "  older: app 2 -> 1",
        "It would cost an older app. Request lib 2 to get it.",
    ]


@pytest.mark.parametrize(
    ("given", "ending"),
    [
        ({}, "so solver 1.0 missed it."),
        ({"prefix": "lib-1-0"}, "the installed lib, which the request leaves alone. Request"),
        ({"prefix": "lib-1-0", "history_specs": "lib 1"}, "The history asks for lib 1."),
    ],
)
def test_the_backend_is_blamed_only_if_nothing_speaks_for_its_answer(given, ending, why):
    entry = captured("app-1-0", "lib-1-0", packages=LOOSE, **given)

    assert ending in why(entry, "--not", "lib 2")[-1]


def test_not_asks_the_named_backend(why):
    entry = case(given={"packages": HELD_BACK, "specs_to_add": ["a >=1", "c"]})

    assert why(entry, "--not=e>=2", "--solver=classic")[1:] == [
        "  newer: e 1 -> 2",
        "That is plainly better, so classic missed it.",
    ]
    assert why(entry, "--not=e>=2", "--solver=micromamba") == [
        "The answer of micromamba has e-2-0 already."
    ]


def test_has_gives_the_chain(why):
    kit = {"name": "kit", "version": "1", "extra_depends": {"all": ["app"]}}
    state = ("kit-1-0", "app-1-0", "lib-1-0")
    entry = captured(*state, packages=[kit, *PACKAGES], specs_to_add="kit[extras=all]")

    assert why(entry, "--has", "lib") == [
        "The answer of solver 1.0 has inline/linux-64::lib-1-0:",
        "  The request is for kit[extras=all].",
        '  The extra "all" of kit 1 needs app.',
        "  app 1 needs lib <2.",
    ]
    assert "has no lib 2, only inline/linux-64::lib-1-0" in why(entry, "--has", "lib 2")[0]


@pytest.mark.parametrize(
    ("given", "line"),
    [
        ({"history_specs": "app"}, "  The history asks for app."),
        ({"prefix": "app-1-0"}, "  app was installed already."),
        ({}, "  Nothing leads to it: no request, no spec of the history, no installed record."),
    ],
)
def test_has_looks_beyond_the_request(given, line, why):
    entry = captured("app-1-0", "lib-1-0", specs_to_add="lib", **given)

    assert why(entry, "--has", "app")[1] == line


def test_a_later_step_starts_from_the_answers_before_it(why):
    entry = case(steps=[{"input": {"specs_to_add": "lib 2"}, "error": {}}])

    lines = why(entry, "--solver=micromamba")

    assert lines[0] == "Step 2 of 2."
    assert "  The history asks for app." in lines
    assert why(entry, "--step=1")[1] == "A valid state exists: app-1-0, lib-1-0."


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--not", "libb>=2"], 'no package "libb". Did you mean "lib"?'),
        (["--step=2"], "the last step of this case is 1"),
        (["--solver=clasic"], 'Did you mean "classic"?'),
    ],
)
def test_a_mistake_in_the_question(args, message, cli, write_suite):
    status, out, err = cli("why", write_suite(suite(case())), *args)

    assert (status, out) == (2, "")
    assert message in err


def test_a_malformed_spec_is_refused(cli, capsys, write_suite):
    with pytest.raises(SystemExit):
        cli("why", write_suite(suite(case())), "--not", "lib >=")

    assert 'a version is missing after ">="' in capsys.readouterr().err


def test_the_examples_in_the_manual(doc_example, cli):
    _, *sessions, _ = doc_example("docs/solvers/why.md")

    assert len(sessions) == 4
    for session in sessions:
        command, expected = session.read_text().split("\n", 1)

        assert cli(*shlex.split(command)[2:]) == (0, expected, "")
