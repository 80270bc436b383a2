"""Draw match specs from the grammar of CEP 29, each with a record that it may well match."""

import re
from random import Random
from typing import Any, NamedTuple

BUILDS = ["0", "py310_0", "py311h1a_2", "cuda_1", "GPU_0", "h1_mkl", "py3.10_cu11.8_0", "np1.26_1"]
_LOGIC = [*["{0}"] * 8, "{0},{1}", "{0}|{1}", "{0},{1}|{2}", "{0},({1}|{2})", "*,{0}", "{0},*"]


def random_version(rng: Random) -> str:
    def segment() -> str:
        number = rng.choice(["0", "0", "1", "1", "2", "8", "10", "01"])
        if rng.random() < 0.85:
            return number
        word = rng.choice(["a", "b", "rc", "RC", "dev", "post", "w", "alpha"])
        return rng.choice([number, number, ""]) + word + rng.choice(["", "0", "1", "2"])

    text = rng.choice(["0", "1", "1", "1", "2", "10", segment()])
    for _ in range(rng.choice([0, 1, 1, 2, 2, 3])):
        text += rng.choice("........._") + segment()
    epoch = "1!" if rng.random() < 0.04 else ""
    local = f"+{segment()}" + rng.choice(["", ".1"]) if rng.random() < 0.05 else ""
    return epoch + text + ("_" if not local and rng.random() < 0.02 else "") + local


def near(rng: Random, version: str) -> str:
    """Most literals share a start with the record's version, as unrelated ones tell little."""
    parts = version.split(".")
    start = ".".join(parts[: rng.randint(1, len(parts))])
    if rng.random() < 0.3:
        return random_version(rng)
    return start + ("" if start.endswith("_") else rng.choice(["", "", "", ".0", ".1", "a"]))


def random_clause(rng: Random, version: str) -> str:
    literal = near(rng, version)
    sign = rng.choice(["", "==", "=", "!=", "<", "<=", ">", ">=", ">=", "~=", "glob", "regex"])
    if sign == "regex":
        return rf"^{rng.choice('012')}\.\d+.*$"
    if sign == "glob":
        return rng.choice(["*", f"*.{rng.choice('012')}", f"{rng.choice('012')}.*.1"])
    if sign == "~=":
        return f"~={literal}" if "." in literal.partition("+")[0] else f">={literal}"
    star = rng.choice(["", "", ".*", "*"]) if sign in ("", "=", "==", "!=") else ""
    return sign + literal + star


class Pair(NamedTuple):
    """A spec in parts that can be spelt anew, and the fields of a record."""

    form: str
    """Holds {version}, and may hold {build}."""
    logic: str
    """Holds {0}, {1} and {2}, or the first of them."""
    clauses: tuple[str, ...]
    build: str
    fields: dict[str, Any]

    @property
    def spec(self) -> str:
        version = self.logic.format(*self.clauses)
        joined = re.match(r"[\w*]+\{", self.form) and version[0] not in "<>=!~"
        return self.form.format(version=f" {version}" if joined else version, build=self.build)


def random_pair(rng: Random) -> Pair:
    fields: dict[str, Any] = {
        "name": "pkg",
        "version": random_version(rng),
        "build": rng.choice(BUILDS),
    }
    fields |= {"build_number": rng.randint(0, 2), "license": rng.choice(["MIT", "BSD-3-Clause"])}
    clauses = tuple(random_clause(rng, fields["version"]) for _ in "123")
    logic = rng.choice(_LOGIC)
    build = rng.choice([fields["build"], rng.choice(BUILDS)])
    build = rng.choice(
        [
            build,
            build,
            build.lower(),
            "*",
            f"{build[:2]}*",
            f"{build[:-2]}*",
            f"*{build[-2:]}",
            f"*{build[1:-1]}*",
        ]
    )
    key = rng.choice(["build='{build}'", f"build_number={rng.randint(0, 2)}", "license=MIT"])
    form = rng.choice(
        [
            *[" {version}"] * 4,
            "{version}",
            " {version} {build}",
            "={version}={build}",
            "=={version}={build}",
            "  {version}   {build}",
            "[version='{version}']",
            '[version="{version}"]',
            f"[version='{{version}}', {key}]",
            f" {{version}}[{key}]",
            " 99[version='{version}']",
        ]
    )
    if form.startswith("="):
        logic, clauses = "{0}", (near(rng, fields["version"]),)
    if '"' in form:
        logic = logic.replace(",", " , ")
        clauses = tuple(clause.replace(">=", ">= ") for clause in clauses)
    name = rng.choice(["pkg"] * 20 + ["other", "PKG", "Pkg", "p*", "*"])
    return Pair(name + form, logic, clauses[: logic.count("{")], build, fields)
