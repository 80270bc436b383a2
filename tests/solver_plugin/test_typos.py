"""A slip that leaves a case testing nothing gets a warning, unless the case says it is meant."""

import pytest
from cases import PACKAGES, case, line_of, suite
from worlds import package


def having(*more, **given):
    return case(given={"packages": [*PACKAGES, *more], **given})


def excluding(spec):
    tool = package("tool-1", build="cuda_0", channel="testing")
    return {**having(tool), "output": {"excludes": spec}}


PLOTS = package("kit-1", extra_depends={"plot": "lib"}, flags="cuda")

# The entry, the word that settles it, and the part of the warning that helps.
SLIPS = {
    "depends": (having(package("x-1", depends="lbi >=2")), "lbi", 'Did you mean "lib"?'),
    "constrains": (having(package("x-1", constrains="libb <2")), "libb", '"lib"?'),
    "extra_depends": (having(package("x-1", extra_depends={"a": "libb"})), "libb", '"lib"?'),
    "prefix": (having(prefix=[package("x-1", constrains="libb")]), "libb", '"lib"?'),
    "condition": (having(package("x-1", depends='lib[when="__unx"]')), "__unx", '"__unix"?'),
    "virtual": (having(package("x-1", constrains="__cdua >=12")), "__cdua", '"__cuda"?'),
    "pinned_packages": (having(pinned_packages="libb <2"), "libb", '"lib"?'),
    "pinned_file": (having(pinned_file=["# lbi", "libb <2"]), "libb", '"lib"?'),
    "channel of a pin": (having(PLOTS, pinned_packages="inlin::kit"), "inlin", '"inline"?'),
    "extra": (having(PLOTS, specs_to_add="kit[extras=[polt]]"), "polt", '"plot"?'),
    "flag": (having(PLOTS, package("x-1", depends="kit[flags=cdua]")), "cdua", '"cuda"?'),
    "conditional request": (having(specs_to_add='libb[when="__win"]'), "libb", '"lib"?'),
    "glob in excludes": (excluding("libb*"), "libb*", '"lib"?'),
    "channel in excludes": (excluding("tseting::tool"), "tseting", '"testing"?'),
    "build in excludes": (excluding("tool * cdua_*"), "tool * cdua_*", "has: tool 1 cuda_0."),
    "version in excludes": (excluding("lib 22"), "lib 22", "has: lib 1 0, lib 2 0."),
}


@pytest.mark.parametrize(("entry", "word", "help_"), SLIPS.values(), ids=SLIPS)
def test_a_slip_is_a_warning_that_strict_fails_on(write_suite, cli, entry, word, help_):
    path = write_suite(suite(entry))

    status, out, _ = cli("check", path)

    warning, summary = out.splitlines()
    assert warning.startswith(f'cases.yaml:{line_of(path, word)}: entry "one": warning: ')
    assert help_ in warning
    assert warning.endswith(f'list "{word}" under absent.')
    assert (status, summary) == (0, "cases checked: 1, problems: 0, warnings: 1")
    assert cli("check", "--strict", path)[0] == 1

    write_suite(suite({**entry, "absent": word}))

    assert cli("check", "--strict", path)[:2] == (0, "cases checked: 1, problems: 0\n")


SOUND = {
    "a usual virtual package": having(package("x-1", depends=["__cuda >=12", "__win"])),
    "another platform": having(package("x-1", depends="y"), package("y-1", subdir="osx-64")),
    "a removed record": {**having(package("y-1", removed=True)), "output": {"excludes": "y 1"}},
    "published in a later step": {
        **having(package("x-1", depends="y")),
        "steps": [{"input": {"packages": [package("y-1")], "specs_to_add": "x"}, "output": {}}],
    },
    "records that a command wrote": {
        **having(package("x-1", constrains="ghost")),
        "provenance": {"origin": "capture"},
    },
    "a name in excludes that is meant": {**excluding("ghost"), "absent": "ghost"},
    "a request that is meant": case(
        kind="unsatisfiable", given={"specs_to_add": "ghost"}, absent="ghost"
    ),
}


@pytest.mark.parametrize("entry", SOUND.values(), ids=SOUND)
def test_a_sound_case_gets_no_warning(write_suite, cli, entry):
    status, out, _ = cli("check", "--strict", write_suite(suite(entry)))

    assert (status, out) == (0, "cases checked: 1, problems: 0\n")


OTHERS = {
    "stale absence": (case(absent="lib"), 'absent has "lib", but the case misses no such thing'),
    "v3 form": (having(package("x-1", v3=True, depends="lib <2")), "a v3 record may not use"),
    "pasted from a page": (having(specs_to_add="lib\xa0<2"), "the invisible U+00A0"),
    "lost bound": (having(specs_to_add="lib[version=>0,<2]"), '"<2" has no effect'),
    "channel of a step": (
        case(steps=[{"input": {"packages": [package("y-1", channel="inlin")]}, "output": {}}])
        | {"input": having(channels="inline")["input"]},
        'step 2: no solve reads the channel "inlin". Did you mean "inline"?',
    ),
}


@pytest.mark.parametrize(("entry", "message"), OTHERS.values(), ids=OTHERS)
def test_what_else_would_be_ignored_is_a_warning(write_suite, cli, entry, message):
    status, out, _ = cli("check", "--strict", write_suite(suite(entry)))

    assert status == 1
    assert message in out


def test_pytest_shows_the_warning_and_still_passes(write_suite, run):
    write_suite(suite(SLIPS["pinned_packages"][0]))

    result = run("-W", "error")

    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(['cases.yaml:*: warning: pinned_packages has "libb <2"*"lib"?*'])


def test_the_dataset_passes_strict(cli):
    status, out, _ = cli("check", "--strict")

    assert status == 0, out
