"""Each step of a case starts from the result and the history of the one before it."""

import pytest
from cases import case, line_of, suite
from worlds import package, world_of

from pytest_conda_solvers._cases.decode import decode_spec
from pytest_conda_solvers._cases.steps import steps_of
from pytest_conda_solvers._world.steps import continued
from pytest_conda_solvers._world.world import World

FIRST = {"final_state": ["lib-1-0", "app-1-0"]}


def step(output=None, error=None, **given):
    return {"input": given, **({"output": output or {}} if error is None else {"error": error})}


def test_a_request_counts_for_one_step_and_a_change_lasts():
    steps = [
        step(packages=[package("lib-3")], pinned_packages="lib <3", specs_to_remove="app"),
        step({"link_precs": []}, specs_to_add="lib"),
        step(error={}, pinned_packages=[], specs_to_add="lib 4"),
    ]
    first = {"command": "create", "deps_modifier": "no_deps", "add_pip": True}

    specs = steps_of(decode_spec(case(given=first, steps=steps)))

    functions = ["test_solve", "test_solve", "test_solve_for_diff", "test_unsatisfiable"]
    assert [spec.test_function for spec in specs] == functions
    inputs = [spec.input for spec in specs]
    assert [len(given.packages) for given in inputs] == [3, 4, 4, 4]
    assert [given.pinned_packages for given in inputs] == [None, "lib <3", "lib <3", []]
    assert [given.specs_to_remove for given in inputs] == [None, "app", None, None]
    assert [given.deps_modifier for given in inputs] == ["no_deps", None, None, None]
    assert all(given.add_pip for given in inputs)


HISTORIES = {
    "a request joins it": ({"specs_to_add": "app"}, "app-1 lib-1", ["lib <2", "app"]),
    "a request replaces its package's": ({"specs_to_add": "lib 2"}, "lib-2", ["lib 2"]),
    "what was given up is a name": ({"specs_to_add": "app"}, "app-1 lib-2", ["lib", "app"]),
    "what is gone leaves it": ({"specs_to_remove": "lib"}, "", []),
    "no change writes nothing": ({"specs_to_add": "lib"}, "lib-1", ["lib <2"]),
    "a refusal writes nothing": ({"specs_to_add": "lib 9"}, None, ["lib <2"]),
}


@pytest.mark.parametrize(("request_", "state", "history"), HISTORIES.values(), ids=HISTORIES)
def test_the_history_is_the_one_that_conda_would_keep(request_, state, history):
    given = {"specs_to_add": None, "prefix": "lib-1-0", "history_specs": "lib <2", **request_}
    first, second = steps_of(decode_spec(case(given=given, steps=[step()])))
    world = World(first.input, {})
    records = {f"{r.name}-{r.version}": r for n in ("app", "lib") for r in world.available(n)}
    dists = None if state is None else [records[each].dist for each in state.split()]

    after = World(continued(second, world, dists).input, {})

    assert [spec.text for spec in after.history] == history
    installed = [f"{r.name}-{r.version}" for r in after.installed.values()]
    assert installed == ("lib-1" if state is None else state).split()


def test_what_no_channel_holds_is_carried_over():
    python, pip = package("python-3.12.1", depends="gone"), package("My_Parser-1")
    world = world_of(prefix=[python], pip_installed=[pip])
    _, second = steps_of(decode_spec(case(steps=[step()])))

    after = World(continued(second, world, [r.dist for r in world.installed.values()]).input, {})

    assert list(after.installed) == ["python", "my-parser"]
    assert after.installed["python"].depends == ["gone"]


def test_pip_s_packages_go_with_python():
    world = world_of(prefix=[package("python-3.12.1")], pip_installed=[package("parser-1")])
    _, second = steps_of(decode_spec(case(steps=[step()])))

    after = World(continued(second, world, [world.installed["parser"].dist]).input, {})

    assert after.installed == {}


def test_a_later_step_may_leave_a_channel_behind():
    given = {"packages": [package("app-1", channel="old")]}
    move = step(packages=[package("app-2", channel="new")], channels="new", specs_to_add="app")
    first, second = steps_of(decode_spec(case(given=given, steps=[move])))

    after = World(continued(second, World(first.input, {}), []).input, {})

    assert [record.channel for record in after.available("app")] == ["new"]


MISTAKES = {
    "no expectation": ([{"input": {}}], "input: {}", "step 2 needs either output or error"),
    "two lists": ([step({"final_state": [], "link_precs": []})], "output:", "Keep one"),
    "key of the first step": ([step(prefix="lib-1-0")], "prefix", 'unknown key "prefix"'),
    "no effect": ([step(), step(force_remove=True)], "force_remove", "step 3: force_remove has"),
    "bad package": (
        [step(packages=[package("x-1"), package("y-1", subdir="linux64")])],
        "linux64",
        "step 2: conda knows no subdir",
    ),
    "impossible": (
        [step({"unlink_precs": "lib-2-0"}, specs_to_remove="app")],
        "lib-2-0",
        'step 2: "lib-2-0" is not in the prefix',
    ),
    "after an open result": (
        [step(specs_to_add="lib"), step({"includes": "lib[["})],
        "lib[[",
        "step 3: ",
    ),
}


@pytest.mark.parametrize(("steps", "at", "message"), MISTAKES.values(), ids=MISTAKES)
def test_check_points_at_a_mistake_in_a_step(write_suite, cli, steps, at, message):
    path = write_suite(suite(case(output=FIRST, steps=steps)))

    status, out, _ = cli("check", path)

    assert status == 1
    assert out.startswith(f'cases.yaml:{line_of(path, at)}: entry "one": ')
    assert message in out


def test_a_wrong_expectation_of_a_later_step_fails_the_case(write_suite, run):
    def removal(state):
        return [step({"final_state": state}, specs_to_remove="lib")]

    write_suite(suite(case("right", steps=removal([])), case("wrong", steps=removal("app-1-0"))))

    result = run()

    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(['*entry "wrong"* in step 2*'])
