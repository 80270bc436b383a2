"""What a world makes of the inputs that the CEPs added. No backend runs."""

import pytest
from worlds import files_of, index_of, package, world_of, write_files

from pytest_conda_solvers._errors import CaseError
from pytest_conda_solvers._oracle.policy import undisputed_state
from pytest_conda_solvers._world.features import features_of


def related(channels, **relations):
    """Return a world in which each keyword is a channel, with its base and what it overrides."""
    names = {*channels.split(), *relations, *filter(None, sum(relations.values(), ()))}
    repodata = {
        name: {"channel_relations": {"base": b and f"../{b}", "overrides": o and f"../{o}"}}
        for name, (b, o) in relations.items()
    }
    packages = [package("lib-1", channel=name) for name in names]
    return world_of(*packages, channels=channels.split(), repodata=repodata)


ORDERS = {
    "base": ("a", {"a": ("b", None)}, "b a"),
    "overrides": ("a", {"a": (None, "b")}, "a b"),
    "both": ("a", {"a": ("b", "c")}, "b a c"),
    "chain": ("a", {"a": ("b", None), "b": ("c", None)}, "c b a"),
    "side by side": ("a z", {"a": (None, "b"), "z": ("y", None)}, "a b y z"),
    "one base for two": ("a z", {"a": ("b", None), "z": ("b", None)}, "b a z"),
    "the user's order stands": ("a m z", {"a": ("z", None)}, "a m z"),
    "overridden by two": ("a z", {"a": (None, "b"), "z": (None, "b")}, "a z b"),
}


@pytest.mark.parametrize(("channels", "relations", "order"), ORDERS.values(), ids=ORDERS)
def test_relations_bring_channels_in_and_order_them(channels, relations, order):
    world = related(channels, **relations)

    assert [record.channel for record in world.available("lib")] == order.split()
    assert world.channel_error is None
    assert features_of(world) == (set() if order == channels else {"channel-relations"})


@pytest.mark.parametrize(
    ("relations", "error"),
    [
        ({"c0": ("b", None), "b": ("c0", None)}, "cycle"),
        ({"c0": ("c0", None)}, "cycle"),
        ({"c0": ("b", "b")}, "both as base and as overrides"),
        ({f"c{n}": (f"c{n + 1}", None) for n in range(11)}, "c11 is more than 10"),
    ],
)
def test_relations_that_a_client_must_refuse(relations, error):
    assert error in related("c0", **relations).channel_error


def test_ten_relations_are_followed():
    assert not related("c0", **{f"c{n}": (f"c{n + 1}", None) for n in range(10)}).channel_error


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("main", "leads to no channel"),
        ("../../main", "leads to no channel"),
        ("https://packages.invalid/main", "leads to no channel"),
        ("../mian", 'unknown channel "mian". Did you mean "main"'),
    ],
)
def test_a_relation_stays_inside_the_case(reference, message):
    packages = [package("lib-1"), package("lib-1", channel="main")]

    with pytest.raises(CaseError, match=message):
        world_of(*packages, repodata={"inline": {"channel_relations": {"base": reference}}})


def test_a_mirror_runs_without_the_channel_that_it_builds_on(tmp_path):
    info = {"channel_relations": {"base": "../forge"}, "base_url": "../pool"}
    v3 = {"conda": {"lib-2-0": package("lib-2", build="0")}}
    write_files(
        tmp_path, {"bio/noarch/repodata.json": index_of(package("lib-1"), info=info, v3=v3)}
    )

    world = world_of(root=tmp_path, channels="bio", specs_to_add="lib")

    assert files_of(world.available("lib")) == ["lib-1-0.tar.bz2", "lib-2-0.conda"]
    assert world.catalog.stand_ins == {"forge": "bio"}
    assert not features_of(world)


def test_settings_for_a_channel_that_nothing_reads_are_refused():
    with pytest.raises(CaseError, match='Did you mean "inline"'):
        world_of(package("lib-1"), repodata={"inlin": {"served_as": "zst"}})


def test_a_channel_can_be_there_to_be_passed_over():
    packages = [package("lib-1"), package("lib-2", channel="main")]

    world = world_of(*packages, channels="inline", repodata={"main": {}})

    assert files_of(world.available("lib")) == ["lib-1-0.tar.bz2"]


MARCH = 1_709_251_200_000  # 2024-03-01T00:00:00Z


@pytest.mark.parametrize("time", ["2024-03-01", "2024-03-01T00:00:00", "2024-03-01T02:00:00+02:00"])
def test_exclude_newer_hides_what_is_too_new_by_both_of_its_times(time):
    world = world_of(
        package("lib-1"),
        package("lib-2", timestamp=MARCH),
        package("lib-3", timestamp=MARCH + 1),
        package("lib-4", timestamp=MARCH - 9, indexed_timestamp=MARCH + 1),
        package("lib-5", timestamp=MARCH + 9, indexed_timestamp=MARCH),
        package("lib-6", timestamp=MARCH // 1000 + 1),
        exclude_newer=time,
        prefix="lib-3-0",
    )

    assert [record.version for record in world.candidates("lib")] == ["3", "1", "2", "4", "5"]
    optional = [r.version for r in world.available("lib") if world.why_optional(r) == "two-dates"]
    assert optional == ["4", "5"]


@pytest.mark.parametrize(("fields", "is_due"), [({}, False), ({"timestamp": MARCH}, True)])
def test_a_backend_may_pass_over_a_record_without_a_time(fields, is_due):
    world = world_of(package("lib-1", **fields), exclude_newer="2025-01-01", specs_to_add="lib")

    assert (undisputed_state(world) is not None) == is_due


def test_a_time_that_could_be_read_in_two_ways_is_refused():
    with pytest.raises(CaseError, match="not a time"):
        world_of(exclude_newer="01/03/2024")


@pytest.mark.parametrize(
    ("conda", "given", "files"),
    [
        ({}, {}, ["lib-1-0.conda"]),
        ({}, {"use_only_tar_bz2": True}, ["lib-1-0.tar.bz2"]),
        ({"v3": True}, {}, ["lib-1-0.tar.bz2", "lib-1-0.conda"]),
        ({"subdir": "noarch"}, {}, ["lib-1-0.tar.bz2", "lib-1-0.conda"]),
    ],
)
def test_a_conda_file_hides_its_twin(conda, given, files):
    world = world_of(package("lib-1"), package("lib-1", format="conda", **conda), **given)

    assert files_of(world.available("lib")) == files


def test_a_removed_record_can_still_be_installed():
    world = world_of(package("lib-1", removed=True), prefix="lib-1-0")

    assert (files_of(world.candidates("lib")), world.available("lib")) == (["lib-1-0.tar.bz2"], [])


def test_names_from_pip_are_those_that_conda_reads(get_solver):
    from conda.core.prefix_data import PrefixData

    names = ["My_Parser", "zope.interface", "graphviz"]
    requires = ["graphviz >=2", "Ruamel.Yaml >=1"]
    pip = [{"name": name, "version": "1", "requires": requires} for name in names]
    given = {"prefix": [package("python-3.12.1")], "pip_installed": pip}

    with get_solver(**given) as solver:
        theirs = {r.name: r.depends for r in PrefixData(solver.prefix).iter_records()}

    ours = world_of(**given).installed
    assert ours.keys() == theirs.keys()
    assert ours["my-parser"].depends == ["python-graphviz >=2", "ruamel-yaml >=1"]
    assert set(ours["my-parser"].depends) < set(theirs["my-parser"])


@pytest.mark.parametrize(
    ("given", "name", "version"),
    [
        ({"subdirs": "freebsd-64"}, "__unix", "0"),
        ({"subdirs": "emscripten-wasm32"}, "__unix", "0"),
        ({"subdirs": "win-64"}, "__unix", None),
        ({"override_cuda": "12.4", "override_cuda_arch": "8.6"}, "__cuda_arch", "8.6"),
        ({"override_cuda_arch": "8.6"}, "__cuda_arch", None),
        ({"override_cuda": "", "override_cuda_arch": "8.6"}, "__cuda_arch", None),
        ({"override_cuda": "12.4"}, "__cuda_arch", None),
    ],
)
def test_virtual_packages_follow_the_standards(given, name, version):
    assert {r.name: r.version for r in world_of(**given).virtual}.get(name) == version


@pytest.mark.parametrize(
    ("request_", "features"),
    [
        ("lib", set()),
        ('lib[when="__unix"]', {"when-request"}),
        ("app", {"when-dependency"}),
        ("ap*", {"when-dependency"}),
        ("suite", {"extras", "flags"}),
    ],
)
def test_features_are_those_that_the_request_can_reach(request_, features):
    world = world_of(
        package("lib-1"),
        package("app-1", depends='lib[when="__win"]'),
        package("suite-1", depends="kit[extras=[gpu]]"),
        package("kit-1", extra_depends={"gpu": "lib[flags=[cuda]]"}),
        specs_to_add=request_,
    )

    assert features_of(world) == features
