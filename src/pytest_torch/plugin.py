"""Connect the plugin to pytest: options, markers, collection and reports. Imports no torch."""

import atexit
import gc
from collections.abc import Generator, Mapping
from contextlib import ExitStack
from typing import Any

import pytest

from pytest_torch._context import Context, Tolerance, using
from pytest_torch._errors import CheckFailure, OptionError, PytestTorchError, require_torch
from pytest_torch._integration import fixtures as _fixtures
from pytest_torch._integration import markers as _markers
from pytest_torch._integration import summary as _summary
from pytest_torch._values import tolerances as _tolerances

_CONTEXT = pytest.StashKey[Context]()
_THAW = pytest.StashKey[ExitStack]()
_TOLERANCES = pytest.StashKey[Mapping[str, Tolerance]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("torch", "testing PyTorch models").addoption
    many: dict[str, Any] = {"action": "append", "default": []}
    add("--torch-device", **many, metavar="NAME", help="A device, or standin (default: all)")
    add("--torch-require-device", **many, metavar="NAME", help="Stop unless this device is there")
    add("--torch-dtype", **many, metavar="NAME", help="A dtype for the torch_dtype fixture")
    add("--torch-seed", type=int, default=0, metavar="N", help="The seed (default: 0)")
    add(
        "--torch-seed-mode",
        choices=("fixed", "per-test"),
        default="fixed",
        help="per-test derives each test's seed from --torch-seed and the test's ID",
    )
    add("--torch-autoseed", action="store_true", help="Seed every test, asked for or not")
    add("--torch-deterministic", action="store_true", help="Allow only deterministic kernels")
    add("--torch-strict", action="store_true", help="Fail on what applies and was not checked")
    add("--torch-list-checks", action="store_true", help="List the checks and their options")
    add("--torch-update-golden", action="store_true", help="Write golden files")
    add(
        "--torch-model",
        **many,
        metavar="MODULE:FACTORY",
        help="Test a model without a test file. Or hf-tiny:NAME, timm:NAME, torchvision:NAME",
    )
    add(
        "--torch-model-inputs",
        metavar="INPUTS",
        help="Its inputs, each [NAME=][DTYPE:]SHAPE[:HIGH], as in x=4x16,ids=long:4x8:100",
    )
    add("--torch-model-checks", metavar="A,B", help="Its checks (default: contract,compile,export)")
    add("--torch-model-print", action="store_true", help="Print its ModelSuite class")


def pytest_configure(config: pytest.Config) -> None:
    for marker in _markers.MARKERS:
        config.addinivalue_line("markers", marker)
    config.pluginmanager.register(_fixtures)
    config.pluginmanager.register(_markers)
    config.pluginmanager.register(_summary.Summary())
    # Clean-ups run in reverse, so this one follows the last collection of pytest's own.
    config.stash[_THAW] = ExitStack()
    config.add_cleanup(config.stash[_THAW].close)
    option = config.option
    try:
        config.stash[_TOLERANCES] = _tolerances.from_pyproject(config.rootpath / "pyproject.toml")
        _tolerances.require_known(config.stash[_TOLERANCES], _tolerance_keys)
        standin = any(name.startswith("standin") for name in option.torch_device)
        if standin or option.torch_require_device or option.torch_model:
            _prepare_torch(config)
        flags = option.torch_model_inputs, option.torch_model_checks, option.torch_model_print
        if any(flags) and not option.torch_model:
            raise OptionError("the --torch-model-* flags need --torch-model=module:factory.")
    except PytestTorchError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not config.getoption("torch_list_checks"):
        return None
    require_torch()
    from pytest_torch._checks.listing import markdown

    print(markdown(), end="")
    return 0


def _tolerance_keys() -> list[str]:
    require_torch()
    from pytest_torch._checks.registry import tolerance_keys

    return tolerance_keys()


def _prepare_torch(config: pytest.Config) -> None:
    """Act on the flags that cannot do without torch."""
    require_torch()
    from pytest_torch._integration.model_flag import ModelFlag
    from pytest_torch._running.standin import register_standin
    from pytest_torch._values.tensors import is_available

    required = config.option.torch_require_device
    if any(name.startswith("standin") for name in config.option.torch_device + required):
        register_standin()
    for name in required:
        if not is_available(name):
            raise OptionError(
                f"{name} is required, and torch finds no such device. "
                "Run on a machine that has it, with its driver and a torch built for it."
            )
    if config.option.torch_model:
        config.pluginmanager.register(ModelFlag(config))


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector: pytest.Collector) -> pytest.CollectReport | None:
    if not isinstance(collector, pytest.Class) or not _fixtures.is_suite(collector.obj):
        return None
    from pytest_torch._suite.model_suite import ModelSuite
    from pytest_torch._suite.rules import check_collected

    try:
        if getattr(collector.obj, "__test__", True):
            check_collected(collector.obj, ModelSuite)
    except PytestTorchError as error:
        return pytest.CollectReport(collector.nodeid, "failed", str(error), [])
    return None


def pytest_collection_finish(session: pytest.Session) -> None:
    """Spare each full garbage collection the walk through all that torch has imported.

    A leak among frozen objects goes unreported, so this is not for a run with other tests.
    """
    if session.items and all(_place_in_table(item)["check"] for item in session.items):
        gc.freeze()
        session.config.stash[_THAW].callback(gc.unfreeze)
        atexit.register(gc.freeze)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    strict, verbose = item.config.getoption("torch_strict"), item.config.get_verbosity() > 0
    item.stash[_CONTEXT] = Context(strict=strict, verbose=verbose)
    with using(item.stash[_CONTEXT]):
        return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    __tracebackhide__ = True
    tables = []
    for marker in item.iter_markers("torch_tolerance"):
        if marker.args or not marker.kwargs:
            raise OptionError("torch_tolerance takes keywords, as in float32=(1e-4, 1e-5).")
        tables.append(_tolerances.table(marker.kwargs, "the torch_tolerance marker"))
        _tolerances.require_known(tables[-1], _tolerance_keys)
    item.stash[_CONTEXT].tolerances = (*tables, item.config.stash[_TOLERANCES])


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    context = item.stash.get(_CONTEXT, Context())
    if report.failed and call.excinfo:
        if isinstance(call.excinfo.value, CheckFailure | PytestTorchError):
            _shorten(item, call.excinfo, report)
        elif context.seed is not None:
            report.sections.append(("pytest-torch", f"seed: {context.seed}"))
    if report.when == "call" or not report.passed:
        outcomes = list(dict.fromkeys(context.outcomes))
        context.outcomes.clear()
        left_out = [each for each in outcomes if _summary.is_left_out(each)]
        item.user_properties += [(f"skipped {each.name}", each.message) for each in left_out]
        facts = _place_in_table(item)
        if outcomes or facts["check"]:
            setattr(report, _summary.ATTRIBUTE, facts | {"outcomes": list(map(vars, outcomes))})
    return report


def _shorten(
    item: pytest.Item, excinfo: pytest.ExceptionInfo[BaseException], report: pytest.TestReport
) -> None:
    """Our messages are complete, so only the line of a hand-written test is worth adding."""
    if item.config.getoption("fulltrace"):
        return
    own = excinfo.traceback.filter(lambda entry: entry.path == item.path)
    excinfo.traceback = own or excinfo.traceback[-1:]
    report.longrepr = excinfo.getrepr(
        style="short" if own else "value", tbfilter=False, chain=False
    )


def _place_in_table(item: pytest.Item) -> dict[str, Any]:
    if isinstance(item, pytest.Function) and item.parent and _fixtures.is_suite(item.cls):
        from pytest_torch._checks.registry import checks, groups

        if check := checks().get(item.originalname.removeprefix("test_")):
            column = groups().index(check.group)
            return {"suite": item.parent.nodeid, "check": check.group, "column": column}
    return {"check": None}
