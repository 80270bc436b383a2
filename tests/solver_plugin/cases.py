"""Small cases for the tests, as dictionaries and as YAML text."""

import yaml

PACKAGES = [
    {"name": "app", "version": "1", "depends": ["lib <2"]},
    {"name": "lib", "version": "1"},
    {"name": "lib", "version": "2"},
]
# For "a >=1" and "c", classic takes e 1, which only the rejected a 2 wants.
HELD_BACK = [
    {"name": "a", "version": "2", "depends": ["e ==1", "b"]},
    {"name": "a", "version": "3"},
    {"name": "b", "version": "1", "depends": ["c >=1"]},
    {"name": "c", "version": "3", "depends": ["e"]},
    {"name": "e", "version": "1"},
    {"name": "e", "version": "2"},
]


def case(name="one", *, kind="solve", given=None, **fields):
    """Return an entry that installs app, and so lib 1, unless the arguments say otherwise."""
    expectation = {"error" if kind == "unsatisfiable" else "output": {}}
    given = {"packages": PACKAGES, "specs_to_add": "app", **(given or {})}
    return {"name": name, "id": name.upper(), "kind": kind, "input": given, **expectation, **fields}


def conflict(name="one", **fields):
    """Return an entry whose request no backend can meet."""
    return case(name, kind="unsatisfiable", given={"specs_to_add": ["app", "lib 2"]}, **fields)


def suite(*entries):
    return yaml.dump(
        {"tests": list(entries)}, Dumper=_NoAliases, sort_keys=False, allow_unicode=True
    )


class _NoAliases(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


def line_of(path, text):
    """Return the number of the last line of a file that holds the text."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return max(number for number, line in enumerate(lines, 1) if text in line)
