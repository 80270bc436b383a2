"""A file is claimed if it is recognisably a suite, or named. No one slip hides a suite."""

import json
import re
import textwrap

import pytest
from cases import case, suite

from pytest_conda_solvers._cases.suite import load_suite
from pytest_conda_solvers._errors import SuiteError

OTHER_YAML = {
    "recipe": "package: {name: a}\ntests:\n  - script: a --help\n  - python: {imports: [a]}\n",
    "recipe with selectors": "package: {name: a}\nx: 1 # [win]\nx: 2\ntests:\n  - script: a\n",
    "recipe with jinja": "{% set v = 1 %}\npackage:\n  version: {{ v }}\ntests:\n  - script: a\n",
    "broken": "jobs: [unclosed\n  tests: x\n",
    "tests as a mapping": "tests:\n  stage: test\n  script: [pytest]\n",
    "tests as names": "tests: [unit, lint]\n",
    "custom tags": "tests:\n  - !Ref a\n",
    "several documents": "kind: Pod\n---\ntests: 1\n",
    "empty": "",
    "template": "tests:\n  image: {{ registry }}/python\n{% if lint %}\n  x: y\n{% endif %}\n",
    "template with entries": "tests:\n{% for n in all %}\n  - kind: {{ n }}\n    input: a\n",
    "template with our keys": "- {name: a, id: b, kind: c, input: {{ d }}, output: e}\n{% end %}",
    "smoke tests": "tests:\n  - {name: login, id: s1, path: /login}\n",
    "examples": "tests:\n  - {input: Hello World, output: hello-world}\n",
    "all our entry keys": "tests:\n  - {name: a, id: b, kind: cli, input: {command: x}, output: 1}",
    "a similar kind": "tests:\n  - {name: a, id: b, kind: resolve, input: {prefix: x}, output: 1}",
    "equations": "tests:\n  - {name: a, id: b, kind: solve, input: 2x = 4, output: 2}\n",
    "state machine": "tests:\n  - {name: a, input: [coin], output: {final_state: open}}\n",
    "condarc": "channels: [conda-forge]\nupdate_modifier: update_all\n",
    "suite in a script": "jobs:\n  run: |\n" + textwrap.indent(suite(case()), "    "),
    "suite in a comment": "x: [\n" + textwrap.indent(suite(case()), "# "),
}


@pytest.mark.parametrize("text", OTHER_YAML.values(), ids=OTHER_YAML)
def test_other_yaml_is_no_suite_unless_it_is_named(write_suite, text):
    path = write_suite(text, "other.yaml")

    assert load_suite(path) is None
    with pytest.raises(SuiteError, match=r"^other\.yaml:\d+: "):
        load_suite(path, named=True)


def test_other_yaml_does_not_disturb_a_run(pytester, write_suite, run):
    for number, text in enumerate(OTHER_YAML.values()):
        write_suite(text, f"other{number}.yaml")
    pytester.makepyfile("def test_unrelated(): assert True")

    result = run()

    result.assert_outcomes(passed=1, warnings=0)
    result.stdout.no_fnmatch_line("*= pytest-conda-solvers =*")


UPDATE = {**case(), "input": {"update_modifier": "update_all"}}
NO_REQUEST = {**case(), "input": {"prefix": [{"name": "lib", "version": "1"}]}}


SUITES = {
    "install": suite(case(given={"packages": []})),
    "update": suite(UPDATE),
    "no request": suite(NO_REQUEST),
    "no request, as JSON": json.dumps({"tests": [NO_REQUEST]}),
}


@pytest.mark.parametrize("text", SUITES.values(), ids=SUITES)
def test_no_single_slip_of_the_keyboard_hides_a_suite(write_suite, text):
    slips = [text[:at] + text[at + 1 :] for at in range(len(text))]
    slips += [text[:at] + text[at + 1] + text[at] + text[at + 2 :] for at in range(len(text) - 1)]
    hidden = []
    for slip in slips:
        try:
            if not load_suite(write_suite(slip)):
                hidden.append(slip)
        except SuiteError as error:
            if not re.match(r"cases\.yaml:\d+", str(error)):
                raise

    assert hidden == []


def test_a_named_file_gets_the_reason_why_it_is_no_suite(write_suite, run):
    write_suite("tests:\n  - name: a\n")

    assert run().ret == pytest.ExitCode.NO_TESTS_COLLECTED
    run("cases.yaml").stdout.fnmatch_lines(['cases.yaml:2: entry "a": the entry lacks the key*'])


def test_a_named_file_is_left_to_a_plugin_that_takes_it(pytester, write_suite, run):
    pytester.makeconftest(
        """
        import pytest

        class Item(pytest.Item):
            def runtest(self):
                pass

        class File(pytest.File):
            def collect(self):
                yield Item.from_parent(self, name="theirs")

        def pytest_collect_file(file_path, parent):
            if file_path.suffix == ".yaml":
                return File.from_parent(parent, path=file_path)
        """
    )
    write_suite(OTHER_YAML["smoke tests"])

    run("cases.yaml").assert_outcomes(passed=1)
