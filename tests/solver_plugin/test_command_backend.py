"""A solver that joins as a process, through JSON lines."""

import json
import shlex
import sys
from pathlib import Path

import jsonschema
import pytest
from cases import case, conflict, suite

from pytest_conda_solvers import models
from pytest_conda_solvers._judging.harness import Harness
from pytest_conda_solvers._judging.settings import RunSettings
from pytest_conda_solvers._solving.command import CommandBackend
from pytest_conda_solvers._world.world import World

ROOT = Path(__file__).parents[2]
SCHEMA = ROOT / "docs" / "solvers" / "protocol.schema.json"
STORED = Path(__file__).parent / "stored" / "v1" / "protocol.jsonl"
HELLO = {"protocol": 1, "version": "0.1", "capabilities": []}

# It installs version 1 of what is asked for, unless the name tells it to misbehave.
SOLVER = """
import json, os, sys, time
print(sys.argv[1], flush=True)
for line in sys.stdin:
    print(line, end="", file=open("questions.jsonl", "a"))
    question = json.loads(line)
    (name,) = question["add"]
    record = {"channel": "inline", "subdir": "linux-64", "name": name, "version": "1", "build": "0"}
    answer = {"id": question["id"], "result": "solution", "records": [record]}
    if name == "hang":
        time.sleep(60)
    if name == "greedy":
        hoard = [b"x" * 50 * 2**20 for _ in range(20)]
        time.sleep(60)
    if name == "crash":
        sys.exit("out of luck")
    if name == "chatty":
        print("solving...")
    if name == "endless":
        while True:
            sys.stdout.write("x" * 2**20)
    if name == "generic":
        record["noarch"] = "generic"
    if name == "stale":
        answer["id"] -= 1
    if name == "partial":
        del record["build"]
    if name in ("refusal", "failure"):
        answer = {"id": question["id"], "result": name, "message": "no way"}
    print(json.dumps(answer), flush=True)
"""


@pytest.fixture
def run_with(pytester, run):
    def call(*args, hello=HELLO):
        script = pytester.path / "my solver.py"
        script.write_text(SOLVER)
        command = shlex.join([sys.executable, script.name, json.dumps(hello)])
        return run(f"--conda-solver-command=mine={command}", *args)

    return call


def test_an_endless_line_is_refused_at_its_limit(write_suite, run_with):
    write_suite(suite(asking("endless")))

    run_with("--conda-memory-limit=500").stdout.fnmatch_lines(["*a line is over 32 MiB*"])


def test_a_returned_field_is_compared_with_the_channels(write_suite, run_with):
    write_suite(suite(asking("generic")))

    run_with().stdout.fnmatch_lines(["*field: *came back with noarch 'generic'. The channel has*"])


def test_a_solver_that_can_install_nothing_passes_no_refusal(pytester, write_suite, run):
    refusing = SOLVER.replace('name in ("refusal", "failure")', "name := 'refusal'")
    pytester.makepyfile(solver=refusing.replace("(name,) =", "name, *_ ="))
    write_suite(suite(conflict()))

    command = shlex.join([sys.executable, "solver.py", json.dumps(HELLO)])
    result = run(f"--conda-solver-command=mine={command}")

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*crashed with UnreadChannel*"])


def test_a_report_does_not_quote_a_token(pytester, write_suite, cli):
    pytester.makepyfile(solver=SOLVER)
    write_suite(suite(asking("app")))
    command = shlex.join([sys.executable, "solver.py", json.dumps(HELLO), "--token", "s3cret"])

    _, out, _ = cli("compare", ".", "--solver=a", f"--conda-solver-command=a={command}", "--json=-")

    assert "--token ..." in out
    assert "s3cret" not in out


def asking(name, label=None, **fields):
    given = {"packages": [{"name": name, "version": "1"}], "specs_to_add": name}
    return case(label or name, given=given, **fields)


def test_a_fault_is_the_backends_and_the_next_case_still_runs(write_suite, run_with):
    faults = {
        "hang": "*no answer within the limit of 3 s",
        "greedy": "*the memory limit of 400 MiB",
        "crash": "out of luck",
        "chatty": "*The line was b'solving...'",
        "stale": "*the answer has the id *, and the question *",
        "partial": "*missing required field `build`*",
        "failure": "  no way",
    }
    pairs = ((asking(name), asking("app", f"after {name}")) for name in faults)
    write_suite(suite(*(each for pair in pairs for each in pair)))

    result = run_with("--conda-time-limit=3", "--conda-memory-limit=400")

    result.assert_outcomes(failed=len(faults), passed=len(faults))
    result.stdout.fnmatch_lines(list(faults.values()))


def test_only_a_refusal_meets_an_expected_error(write_suite, run_with):
    write_suite(suite(*(asking(name, kind="unsatisfiable") for name in ("refusal", "failure"))))

    result = run_with()

    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*(FAILURE) fails on mine 0.1."])


def test_one_process_is_asked_only_what_it_can_do_in_the_schemas_terms(write_suite, run_with):
    pinned = case("pinned", given={"pinned_packages": "lib 1"})
    write_suite(suite(asking("a", solvers="mine"), pinned, asking("b")))

    run_with().assert_outcomes(passed=2, skipped=1)

    questions = [json.loads(line) for line in Path("questions.jsonl").read_text().splitlines()]
    assert [(each["id"], each["add"]) for each in questions] == [(1, ["a"]), (2, ["b"])]
    for question in questions:
        jsonschema.validate(question, json.loads(SCHEMA.read_bytes()))


@pytest.mark.parametrize(
    ("hello", "said"),
    [
        ({**HELLO, "protocol": 2}, "*gave no greeting*protocol*"),
        ("hi", "*gave no greeting*"),
        ({**HELLO, "capabilities": ["pin"]}, '*unknown capability "pin". Did you mean "pins"?'),
    ],
)
def test_a_bad_greeting_is_one_usage_error(write_suite, run_with, hello, said):
    write_suite(suite(case(), conflict("two")))

    result = run_with(hello=hello)

    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([said])


def test_a_command_that_does_not_exist_is_named(run):
    run("--conda-solver-command=mine=./absent --fast").stderr.fnmatch_lines(["*did not start*"])


def test_the_exchange_in_the_manual_meets_the_schema(doc_example):
    path = next(p for p in doc_example("docs/solvers/backends.md") if p.name == "exchange.json")
    hello, question, answer = map(json.loads, path.read_text().split("\n\n"))
    schema = json.loads(SCHEMA.read_bytes())

    for message in (hello, question, answer):
        jsonschema.validate(message, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(question | {"settings": {"prune": "yes"}}, schema)


def test_relations_go_only_to_a_solver_that_claims_them():
    repodata = {"inline": models.Repodata(channel_relations=models.ChannelRelations(base="../b"))}
    packages = [models.Package(name="a", version="1", channel=name) for name in ("inline", "b")]
    world = World(
        models.TestInput(packages=packages, channels=["inline", "b"], repodata=repodata), {}
    )

    for able in (frozenset(), frozenset({"channel-relations"})):
        backend = CommandBackend("mine", (), "", "", able)
        with Harness(RunSettings()) as harness, harness.staged(world, backend) as stage:
            assert ("repodata" in backend.question(1, stage).settings) == bool(able)


def test_the_published_schema_is_current_and_takes_the_stored_exchange(cli):
    schema = json.loads(SCHEMA.read_bytes())

    assert json.loads(cli("schema", "--protocol")[1]) == schema
    for line in STORED.read_text().splitlines():
        jsonschema.validate(json.loads(line), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"id": 1, "result": "solution"}, schema)


def test_the_example_adapter_is_short():
    assert len((ROOT / "examples/solver_adapter/adapter.py").read_text().splitlines()) < 100
