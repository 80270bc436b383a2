"""A mistake in a suite never ends green. Each is reported with file, line, entry and fix."""

import pytest
from cases import PACKAGES, case, conflict, line_of, suite

from pytest_conda_solvers._cases import detect

RECORD = {"name": "app", "version": "1"}


def packages(*more, **given):
    return {"packages": [*PACKAGES, *more], **given}


# The entry, the text on the line at fault, and the message.
AT_COLLECTION = {
    "test_function": (
        case(test_function="test_slove"),
        "test_slove",
        'test_function is "test_slove". Did you mean "test_solve"?*',
    ),
    "kind": ({**case(), "kind": "slove"}, "slove", 'kind is "slove". Did you mean "solve"?*'),
    "no kind": (
        {key: value for key, value in case().items() if key != "kind"},
        "name: one",
        'the entry lacks the key "kind". Add it with one of: solve, *',
    ),
    "no output": (
        {key: value for key, value in case().items() if key != "output"},
        "name: one",
        'the entry lacks the key "output"*',
    ),
    "unknown key": (
        case(given={"spec_to_add": "app"}),
        "spec_to_add",
        'input has the unknown key "spec_to_add". Did you mean "specs_to_add"?',
    ),
    "unknown package key": (
        case(given=packages({"name": "x", "version": "1", "constraints": "lib"})),
        "constraints",
        '*unknown key "constraints". Did you mean "constrains"?',
    ),
    "output of another kind": (
        case(output={"link_precs": []}),
        "link_precs",
        'output has the unknown key "link_precs"*',
    ),
    "modifier": (
        case(given={"update_modifier": "update-all"}),
        "update-all",
        '*Did you mean "update_all"?*',
    ),
    "wrong type": (case(given={"prune": "maybe"}), "maybe", "input.prune: expected bool*got text*"),
    "version with a dash": (
        case(given=packages({"name": "x", "version": "1-2"})),
        "1-2",
        '*version is "1-2". Use text without*',
    ),
    "solvers": (case(solvers=["libmambo"]), "libmambo", 'solvers: *Did you mean "libmamba"?*'),
    "xfail_solvers": (case(xfail_solvers="clasic"), "clasic", "xfail_solvers: *not a known*"),
    "no solvers": (case(solvers=[]), "solvers", "solvers is empty*"),
    "reason for another backend": (
        case(xfail_solvers="classic", xfail_reason={"rattler": "x"}),
        "rattler",
        '*"rattler", which xfail_solvers lacks*',
    ),
    "empty message": (conflict(error={"message_includes": ""}), "message_incl", "*is empty*"),
    "opt-out without a reason": (case(skip_oracle=""), "skip_oracle", "skip_oracle is empty*"),
    "ignored records": (
        case(given={"solution_records": [RECORD]}),
        "solution_records",
        "solution_records counts only for*",
    ),
    "ignored force_remove": (
        case(given={"force_remove": True}),
        "force_rem",
        "*nothing to remove*",
    ),
    "two specs to constrict": (
        case(
            kind="determine_constricting_specs",
            given={"specs_to_add": ["app", "lib"], "solution_records": [RECORD]},
        ),
        "input:",
        "*exactly one spec*",
    ),
}


@pytest.mark.parametrize(("entry", "at", "message"), AT_COLLECTION.values(), ids=AT_COLLECTION)
def test_a_malformed_entry_is_a_collection_error(write_suite, run, entry, at, message):
    path = write_suite(suite(entry))

    result = run()

    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines([f'cases.yaml:{line_of(path, at)}: entry "one": {message}'])
    result.stdout.no_fnmatch_line("*.py:*")


ONE = "{name: a, id: A, kind: solve, input: {}, output: {}}"
BAD_FILES = {
    "does not parse": (f"tests:\n  - {ONE}\n  - name: [\n", "cases.yaml:4: invalid YAML*"),
    "tab": (f"tests:\n\t- {ONE}\n", "cases.yaml:2: invalid YAML*"),
    "duplicate id": (
        f"tests:\n  - {ONE}\n  - {ONE.replace('name: a', 'name: b')}\n",
        'cases.yaml:3: entry "b": duplicate id "A": the entry on line 2 has it too*',
    ),
    "duplicate name": (
        f"tests:\n  - {ONE}\n  - {ONE.replace('id: A', 'id: B')}\n",
        'cases.yaml:3: entry "a": duplicate name "a"*',
    ),
    "names that share a test ID": (
        suite(case("a b"), case("a_b")),
        '*entry "a_b": duplicate name*',
    ),
    "duplicate key": (
        "tests:\n  - name: a\n    id: A\n    kind: solve\n    input: {}\n"
        "    output: {includes: x}\n    output: {}\n",
        'cases.yaml:7: entry "a": duplicate key "output"*line 6*',
    ),
    "two tests lists": (f"tests:\n  - {ONE}\ntests: []\n", 'cases.yaml:3: *duplicate key "tests"*'),
    "an empty tests list first": (f"tests: []\ntests:\n  - {ONE}\n", '*duplicate key "tests"*'),
    "an indented tests key": (f" tests:\n- {ONE}\n", "cases.yaml:2: invalid YAML*"),
    "a quoted format": (f'format_version: "1"\ntests: [{ONE}]\n', "*without quotes."),
    "two documents": (f"tests: [{ONE}]\n---\ntests: [{ONE}]\n", "*several YAML documents*"),
    "misspelt tests": (f"test:\n  - {ONE}\n", '*not as a list under a top-level "tests:"*'),
    "no dash": (f"tests:\n  {ONE}\n", "cases.yaml:1: *each starting with*"),
    "bare list": (f"- {ONE}\n", '*not as a list under a top-level "tests:"*'),
    "cases under another key": (f"tests: [{ONE}]\nmore: [{ONE}]\n", "cases.yaml:2: *never run*"),
    "entry that is text": (f"tests:\n  - {ONE}\n  - b\n", "cases.yaml:3: entry without a name*"),
    "tag": (f"tests:\n  - {ONE}\nx: !=2 a\n", "cases.yaml:3: *read as a YAML tag*"),
    "unquoted glob": (f"tests:\n  - {ONE}\nx: *_cpython\n", "cases.yaml:3: *quote the value*"),
    "later format": (f"format_version: 2\ntests: [{ONE}]\n", "cases.yaml:1: *Update pytest-conda*"),
    "alias bomb": (
        "a0: &a0 [x, x]\n"
        + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
        + f"tests: [{ONE}, *a59]\n",
        "*aliases expand to over the limit of 5,000,000 values*",
    ),
    "alias of itself": (
        f"tests: &a [{ONE}, *a]\n",
        "cases.yaml:1: *no anchor of that name ends before*",
    ),
    "deep nesting": (f"tests: [{ONE}, " + "[" * 200, "cases.yaml:1: nested over 100 levels*"),
}


@pytest.mark.parametrize(("text", "message"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_malformed_file_is_a_collection_error(write_suite, run, text, message):
    write_suite(text)

    result = run()

    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines([message])


def test_a_file_past_the_size_limit_is_refused_unparsed(write_suite, run):
    with write_suite(suite(case())).open("r+b") as file:
        file.truncate(detect.MAX_FILE_BYTES + 1)

    run().stdout.fnmatch_lines(["cases.yaml:1: the file is over the limit of * MiB. Split it."])


def test_every_bad_entry_of_a_file_is_reported_at_once(write_suite, run):
    write_suite(suite(case("a", solvers="x"), case("b"), case("c", colour="red")))

    run().stdout.fnmatch_lines(['*entry "a": solvers*', '*entry "c": *"colour"*'])


AT_SET_UP = {
    "unknown channel": (
        case(given={"channels": "channel-1"}),
        "channel-1",
        'unknown channel "channel-1".*Known channels: bundled-*--conda-channels=DIR*',
    ),
    "unknown channel in a spec": (
        case(given={"specs_to_add": "conda-forge::app"}),
        "conda-forge",
        'unknown channel "conda-forge"*',
    ),
    "URL in a spec": (
        case(given={"specs_to_add": "http://127.0.0.1:9/x::app"}),
        "http:",
        "*would leave the case's channels*",
    ),
    "unused channel": (
        case(given=packages({**RECORD, "channel": "low"}, channels=["inline"])),
        "channels:",
        '*channel "low" would never be seen*',
    ),
    "channel named like a folder": (
        case(given=packages({"name": "x", "version": "1", "channel": "bundled-pystack"})),
        "name: x",
        "*is a channel folder already*",
    ),
    "prefix entry": (
        case(given={"prefix": ["lib-1-0", "app-7-0"]}),
        "app-7-0",
        'no channel holds the prefix entry "app-7-0". They hold: inline/linux-64::app-1-0. *',
    ),
    "prefix entry that is a spec": (case(given={"prefix": "lib=1"}), "lib=1", "*name-version-b*"),
    "ambiguous prefix entry": (
        case(given=packages({**RECORD, "channel": "low"}, prefix=["app-1-0"])),
        "app-1-0",
        "*could be inline/linux-64::app-1-0 or low/linux-64::app-1-0*",
    ),
    "installed twice": (case(given={"prefix": ["lib-1-0", "lib-2-0"]}), "lib-2-0", "*lib twice*"),
    "listed twice": (
        case(given=packages({"name": "lib", "version": "2", "build_number": 1})),
        "name: lib",
        "*listed twice*",
    ),
    "history": (
        case(given={"prefix": "lib-1-0", "history_specs": "lbi"}),
        "lbi",
        '*conda would ignore it. Did you mean "lib"?*',
    ),
    "spec": (case(given={"specs_to_add": "app >=>1"}), ">=>", "*is not a match spec*"),
    "dependency": (
        case(given=packages({"name": "x", "version": "1", "depends": ["lib 1..[2"]})),
        "1..[2",
        "*is not a match spec*",
    ),
    "version": (case(given=packages({"name": "x", "version": "1..2"})), "1..2", "*conda version*"),
    "subdir": (case(given={"subdirs": ["linux64"]}), "linux64", '*Did you mean "linux-64"?'),
    "virtual package twice": (
        case(given={"override_cuda": "12", "virtual_packages": {"cuda": "11"}}),
        "cuda: '11'",
        "__cuda is set twice*",
    ),
    "excludes that cannot fail": (case(output={"excludes": "lbi"}), "lbi", "*could never fail*"),
    "expected record": (case(output={"final_state": ["lib-9-0"]}), "lib-9", '*holds "lib-9-0"*'),
    "includes that cannot pass": (case(output={"includes": "lbi"}), "lbi", "no record *"),
    "refusal by a typo": (
        case(kind="unsatisfiable", given={"specs_to_add": "apq"}),
        "apq",
        'no channel has "apq", so any backend refuses*',
    ),
    "pins of another error": (conflict(error={"pinned_specs": "lib"}), "pinned_", "only Specs*"),
    "method of another kind": (
        case(test_function="test_unsatisfiable"),
        "test_function",
        "test_unsatisfiable cannot check*",
    ),
}


@pytest.mark.parametrize(("entry", "at", "message"), AT_SET_UP.values(), ids=AT_SET_UP)
def test_a_set_up_mistake_fails_even_under_xfail(write_suite, run, entry, at, message):
    path = write_suite(suite({**entry, "xfail_solvers": "libmamba"}))

    result = run()

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([f'cases.yaml:{line_of(path, at)}: entry "one": {message}'])
    result.stdout.no_fnmatch_line("*.py:*")


def test_a_broken_fixture_is_no_expected_failure(pytester, write_suite, run):
    pytester.makeconftest("import pytest\n@pytest.fixture\ndef solver_backend(): raise OSError")
    write_suite(suite(case(xfail_solvers="libmamba")))

    run().assert_outcomes(errors=1)


def test_unquoted_scalars_keep_their_text(write_suite, run):
    write_suite(
        """
        defaults: &defaults {kind: solve}
        tests:
          - <<: *defaults
            name: 1.10
            id: 007
            input:
              packages:
                - {name: no, version: 1.9, build: 010}
                - {name: no, version: 1.10, build: 1e3, build_number: 2, depends: __cuda ==11.10}
              override_cuda: 11.10
              add_pip: no
              specs_to_add: no
            output: {final_state: no-1.10-1e3}
        """
    )

    run("cases.yaml::1.10").assert_outcomes(passed=1)
