"""What an installed plugin must do, however it was installed. Each job gets an empty folder."""

import re
import shutil

from environments import ROOT, SOLVERS, TORCH, VERSION, R

# What the plugins need from conda-forge. pip would fetch a CUDA build of torch.
PYTHON = "python 3.12.*"
CONDA = ("conda 26.7.*", "conda-libmamba-solver 26.7.*")
CPU_TORCH = "pytorch 2.13.* cpu*"
R_BASE = "r-base 4.6.*"

SAMPLES = {SOLVERS: "solvers", TORCH: "torch", R: "r"}
UNRELATED_TEST = """
import logging, sys

def test_nothing_heavy_is_loaded(request):
    assert not {"conda", "fastapi", "numpy", "torch", "uvicorn"} & set(sys.modules)
    assert request.fixturenames == ["request"]
    assert logging.getLogger().level == logging.WARNING
"""


def copy_sample(plugin, folder):
    shutil.copytree(ROOT / "recipe" / "tests" / SAMPLES[plugin], folder, dirs_exist_ok=True)


def outcomes(output):
    """Return the counts in pytest's last line, such as {"passed": 2}."""
    return {word: int(n) for n, word in re.findall(r"(\d+) ([a-z]+)", output.splitlines()[-1])}


def pytest_in(env, folder, *args, status=0):
    """Run pytest on the folder alone. The solver plugin adds its dataset unless told not to."""
    alone = ["--no-bundled-solver-tests"] * (env.prefix / "bin" / "conda-solver-tests").exists()
    return env.run("pytest", "-p", "no:cacheprovider", *alone, *args, cwd=folder, status=status)


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def run_dataset(env, folder, faults=(), xpasses=0):
    """``faults`` are the IDs of the cases that must fail, and ``xpasses`` strict xfails pass."""
    installed = next(env.prefix.glob("lib/*/site-packages/pytest_conda_solvers/conda-solver-tests"))
    assert _data_files(installed) == _data_files(ROOT / "conda-solver-tests")
    output = env.run("pytest", "-v", "--conda-solver=libmamba", cwd=folder, status=bool(faults))
    unrun = [path.name for path in installed.glob("*.yaml") if f"{path.name}::" not in output]
    assert not unrun
    assert set(re.findall(r"\((\S+)\) fails on libmamba", output)) == set(faults)
    counts = outcomes(output)
    assert counts["passed"]
    assert output.count("\n[XPASS(strict)]") == xpasses
    red = sum(counts.get(word, 0) for word in ("failed", "error", "errors"))
    assert red == len(faults) + xpasses


def _data_files(folder):
    paths = (path for path in folder.rglob("*") if path.suffix in (".yaml", ".json", ".py"))
    return {path.relative_to(folder) for path in paths}


def check_own_case(env, folder):
    copy_sample(SOLVERS, folder)
    assert env.run("conda-solver-tests", "--version").strip() == VERSION
    assert "problems: 0" in env.run("conda-solver-tests", "check", ".", cwd=folder)
    assert outcomes(pytest_in(env, folder))["passed"] == 1
    edit(folder / "cases.yaml", "lib-1-0", "lib-2-0")
    assert "expected lib-2-0" in pytest_in(env, folder, status=1)


def check_model(env, folder):
    copy_sample(TORCH, folder)
    counts = outcomes(pytest_in(env, folder))
    assert counts["passed"] >= 6, "each of the sample's six checks has a test"
    assert "skipped" not in counts
    edit(folder / "test_model.py", "torch.nn.Tanh()", "torch.nn.Softmax(dim=0)")
    assert "batch_invariance" in pytest_in(env, folder, "-k", "contract", status=1)


def record_and_replay_r(env, folder):
    copy_sample(R, folder)
    assert outcomes(pytest_in(env, folder, "--r-snapshot=record")) == {"passed": 1}
    assert next(folder.rglob("sd.txt")).read_text(encoding="utf-8") == "2.986079"
    assert outcomes(pytest_in(env, folder, "--r-snapshot-rscript=absent")) == {"passed": 1}
    edit(folder / "test_spread.py", "statistics.stdev", "statistics.pstdev")
    assert "2.586020" in pytest_in(env, folder, status=1)


def leave_an_unrelated_run_alone(env, folder):
    files = {"test_other.py": UNRELATED_TEST, "compose.yaml": "services: {}\n"}
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    progress, _ = (output := pytest_in(env, folder, "-q", "-W", "error")).splitlines()
    assert (progress.split(), outcomes(output)) == ([".", "[100%]"], {"passed": 1})
    assert {path.name for path in folder.iterdir()} - {"__pycache__"} == set(files)


def run_all_three_at_once(env, folder):
    apart = 0
    for plugin, name in SAMPLES.items():
        copy_sample(plugin, folder / name)
        apart += len(re.findall("(?m)^\\S+::", pytest_in(env, folder, "--co", "-q", name)))
    assert outcomes(pytest_in(env, folder, "--r-snapshot=record"))["passed"] == apart


def say_what_to_install(plugin, env, folder):
    """Run a plugin where the thing that it tests is missing."""
    args, status, advice = {
        SOLVERS: ([], 1, "conda install -c conda-forge conda"),
        TORCH: ([], 2, "pip install torch"),
        R: (["--r-snapshot=record"], 1, "conda install -c conda-forge r-base"),
    }[plugin]
    copy_sample(plugin, folder)
    if plugin == TORCH:
        edit(folder / "test_model.py", "import torch\n", "")
    assert advice in pytest_in(env, folder, *args, status=status)


ALL_JOBS = [
    run_dataset,
    check_own_case,
    check_model,
    record_and_replay_r,
    leave_an_unrelated_run_alone,
    run_all_three_at_once,
]
