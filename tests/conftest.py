import random
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TESTS_OF = {
    "conda-solvers": "solver_plugin",
    "pytest_torch": "torch_plugin",
    "r-snapshot": "r_plugin",
}
TITLED_FENCE = re.compile(r'^```\w+ title="([^"]+)"\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def pytest_addoption(parser):
    parser.addoption("--shuffle", type=int, metavar="SEED", help="run the tests in a random order")


def pytest_configure(config):
    """Bare ``pytest`` runs the tests of the plugin that the environment has."""
    if config.args_source == pytest.Config.ArgsSource.TESTPATHS:
        config.args += [
            str(ROOT / "tests" / folder)
            for name, folder in TESTS_OF.items()
            if config.pluginmanager.has_plugin(name)
        ]
        if not config.pluginmanager.has_plugin("conda-solvers"):
            del config.args[0]


def pytest_collection_modifyitems(config, items):
    if (seed := config.getoption("shuffle")) is not None:
        random.Random(seed).shuffle(items)


@pytest.fixture
def doc_example(pytester):
    """Write the titled code blocks of a page into the pytester folder, and return their paths.

    A block is saved under its title. Blocks with one title are joined in order.
    """

    def write(page):
        files = {}
        for title, text in TITLED_FENCE.findall((ROOT / page).read_text(encoding="utf-8")):
            files.setdefault(pytester.path / title, []).append(text)
        assert files, f"{page} has no code block with a title"
        for path, blocks in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("\n".join(blocks), encoding="utf-8")
        return list(files)

    return write
