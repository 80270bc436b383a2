"""Load a suite's configs, name them, and apply overrides to a copy."""

import copy
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_torch._errors import ConfigError, SuiteError, did_you_mean

__tracebackhide__ = True

_FLOAT = re.compile(
    r"[-+]?(?:[0-9][0-9_]*(?:\.[0-9_]*)?[eE][-+]?[0-9]+|\.[0-9]+(?:[eE][-+]?[0-9]+)?)$"
)
"""The floats of YAML 1.2 that PyYAML takes for text, such as 1e-5, 2.5e3 and -.5."""


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def sources(configs: Any, suite: str) -> list[Any]:
    """The configs as a list, in an order that every xdist worker agrees on."""
    if _is_path(configs) or isinstance(configs, Mapping) or not isinstance(configs, Iterable):
        raise SuiteError(f"{suite}: configs is {configs!r:.80}. Give a list of paths or objects.")
    found = list(configs)
    if not found:
        raise SuiteError(f"{suite}: configs is empty, so nothing would run. Check the glob.")
    return (
        sorted(found) if not isinstance(configs, Sequence) and all(map(_is_path, found)) else found
    )


def default_id(source: Any, everything: Sequence[Any]) -> str:
    """A file's stem, after as many folders as tell it from the others."""
    if not _is_path(source):
        return f"config{next((n for n, each in enumerate(everything) if each is source), '')}"
    path = Path(source)
    parts = (*path.parent.parts, path.stem)
    stem = path.stem
    alike = [Path(each) for each in everything if _is_path(each) and stem in os.fspath(each)]
    others = [other for other in alike if other != path]
    twins = [(*other.parent.parts, other.stem) for other in others if other.stem == path.stem]
    for count in range(1, len(parts) + 1):
        if all(twin[-count:] != parts[-count:] for twin in twins):
            return ".".join(parts[-count:])
    return path.name


def load(source: Any) -> Any:
    if not _is_path(source):
        return source
    path = Path(source)
    suffix = path.suffix.lower()
    if suffix not in (".json", ".yaml", ".yml"):
        raise ConfigError(f"{path} is not .yaml, .yml or .json. Override load_config to read it.")
    try:
        config = json.loads(path.read_bytes()) if suffix == ".json" else _yaml(path)
    except (OSError, ValueError) as error:
        raise ConfigError(f"{path} cannot be read: {error}") from None
    if config is None:
        raise ConfigError(f"{path} is empty. Remove it from configs.")
    return config


def _yaml(path: Path) -> Any:
    try:
        import yaml
    except ImportError:
        raise ConfigError(f"{path} needs PyYAML. Install it with `pip install pyyaml`.") from None
    loader: Any = type("Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
    loader.add_implicit_resolver("tag:yaml.org,2002:float", _FLOAT, list("-+.0123456789"))
    try:
        with path.open("rb") as file:
            return yaml.load(file, loader)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None


def overridden(config: Any, overrides: Mapping[str, Any], name: str) -> Any:
    config = copy.deepcopy(config)
    for key, value in overrides.items():
        try:
            config = _set(config, key.split("."), copy.deepcopy(value))
        except LookupError as missing:
            raise ConfigError(
                f"the config_overrides key {key!r} does not exist in the config {name}: {missing}"
            ) from None
    return config


def _set(node: Any, steps: list[str], value: Any) -> Any:
    if not steps:
        return value
    step, *rest = steps
    if isinstance(node, Mapping | list):
        keys = {str(key): key for key in (node if isinstance(node, Mapping) else range(len(node)))}
        if step not in keys:
            raise LookupError(f"there is no {step!r}. {did_you_mean(step, keys)}")
        # YAML anchors share one dict between keys, and only the named key should change.
        changed: Any = copy.copy(node) if type(node) in (dict, list) else node
        changed[keys[step]] = _set(node[keys[step]], rest, value)
        return changed
    if not hasattr(node, step):
        known = [name for name in getattr(node, "__dict__", ()) if not name.startswith("_")]
        raise LookupError(f"there is no {step!r}. {did_you_mean(step, known)}")
    new = _set(getattr(node, step), rest, value)
    if isinstance(node, tuple) and hasattr(node, "_replace"):
        return node._replace(**{step: new})
    try:
        setattr(node, step, new)
    except AttributeError:  # A frozen dataclass. This one is our own copy.
        object.__setattr__(node, step, new)
    return node
