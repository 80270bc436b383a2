"""One suite per config: files as people save them, names, and overrides."""

import copy
import dataclasses
import random

import pytest
import yaml

from pytest_torch import ConfigError, ModelSuite

YAML = "# réglages\nname: café\nnet:\n  width: 5\n"
JSON = '{\n"name": "café",\n"net": {"width": 5}\n}\n'


def resolve(source, overrides):
    return type("Suite", (ModelSuite,), {"config_overrides": overrides})().resolve_config(source)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", ["a.yaml", "a.YML", "a.json", "é b.JSON"])
def test_a_file_gives_the_same_config_however_it_was_saved(tmp_path, encoding, newline, name):
    path = tmp_path / "my configs" / name
    path.parent.mkdir()
    path.write_text(JSON if "json" in name.lower() else YAML, encoding, newline=newline)

    assert resolve(path, {"net.width": 2}) == {"name": "café", "net": {"width": 2}}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yaml", YAML.encode("cp1252"), "a.yaml cannot be read: .*position"),
        ("a.json", JSON.encode("cp1252"), "a.json cannot be read: 'utf-8'"),
        ("a.yaml", b"a: [1\nb: 2", "a.yaml cannot be read: .*line 2"),
        ("a.yaml", b"", "a.yaml is empty"),
        ("a.toml", b"a = 1", "Override load_config"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)

    with pytest.raises(ConfigError, match=message):
        resolve(tmp_path / name, {})


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[
            (text, float(text))
            for text in ("1e-5", "3E-4", "2.5e3", "-1e+6", "1.e2", "-.5", ".1e1")
        ],
        *[(text, text) for text in ("1e", "e5", "1e-5x", "1e5.0", "1.2.3")],
        ('"1e-5"', "1e-5"),
        ("!!str 1e-5", "1e-5"),
        ("[1e-3, 12]", [0.001, 12]),
    ],
)
def test_yaml_numbers_are_numbers_and_text_stays_text(tmp_path, text, value):
    (tmp_path / "a.yaml").write_text(f"eps: {text}\n")

    assert repr(resolve(tmp_path / "a.yaml", {})) == repr({"eps": value})
    assert yaml.safe_load("1e-5") == "1e-5", "the user's own loader must stay as it was"


def test_an_override_leaves_a_key_that_shares_its_anchor(tmp_path):
    (tmp_path / "a.yaml").write_text("actor: &net {width: 5}\ncritic: *net\n")

    config = resolve(tmp_path / "a.yaml", {"actor.width": 2})

    assert config == {"actor": {"width": 2}, "critic": {"width": 5}}


def test_overrides_reach_into_frozen_objects_and_leave_the_original():
    Net = dataclasses.make_dataclass("Net", ["sizes"], frozen=True)
    original = {"net": Net([1, 2])}

    assert resolve(original, {"net.sizes.1": 7}) == {"net": Net([1, 7])}
    assert original == {"net": Net([1, 2])}
    with pytest.raises(KeyError, match="Did you mean 'sizes'"):
        resolve(original, {"net.size": 7})


@pytest.mark.parametrize("seed", range(5))
def test_an_override_changes_its_key_and_nothing_else(seed):
    rng = random.Random(seed)

    def tree(depth):
        children = [tree(depth - 1) for _ in range(rng.randint(1, 3))] if depth else []
        keys = rng.sample(["a", "é", "b c", 3, "items"], len(children))
        return rng.choice([children, dict(zip(keys, children, strict=True))]) if depth else 0

    for _ in range(50):
        config = tree(depth := rng.randint(1, 4))
        expected = node = copy.deepcopy(config)
        steps = []
        for _ in range(depth):
            steps.append(rng.choice(list(node) if isinstance(node, dict) else range(len(node))))
            parent, node = node, node[steps[-1]]
        parent[steps[-1]] = "new"
        key = ".".join(map(str, steps))

        assert resolve(config, {key: "new"}) == expected != config
        with pytest.raises(ConfigError):
            resolve(config, {key + "x": "new"})


def test_each_config_has_its_own_tests_and_golden_file(pytester, write, run, device):
    for width, name in enumerate(["gru/small.yaml", "lstm/small.yaml", "très grand.yaml"], 1):
        (pytester.path / name).parent.mkdir(exist_ok=True)
        (pytester.path / name).write_text(f"width: {width}\ndepth: 9")
    write("""
        from pathlib import Path

        class TestIt(Base):
            checks = ("golden",)
            configs = Path().rglob("*.yaml")
            config_overrides = {"depth": 1}

            def make_model(self):
                return nn.Linear(6, self.config["width"])

            def test_own(self, model_config):
                assert model_config is self.config and model_config["depth"] == 1
    """)

    run("--torch-update-golden").assert_outcomes(passed=6)
    result = run("-v")

    result.assert_outcomes(passed=6)
    assert f"test_golden[gru.small-{device}] PASSED" in result.stdout.str()
    assert sorted(path.name for path in (pytester.path / "__golden__").iterdir()) == [
        "TestIt[gru.small].pt",
        "TestIt[lstm.small].pt",
        "TestIt[très grand].pt",
    ]
    (pytester.path / "très grand.yaml").unlink()
    assert "TestIt[très grand].pt: no config has this ID" in run().stdout.str()
