"""The oracle's reading of versions and specs, and how it compares with conda's and rattler's."""

import random
import subprocess
import sys

import pytest
import rattler
import spec_pairs
from conda.models.version import VersionOrder

from pytest_conda_solvers._cases.paths import bundled_suite
from pytest_conda_solvers._cases.suite import load_suite
from pytest_conda_solvers._fuzz.generate import grammar
from pytest_conda_solvers._specs import Reading, SpecError, spec_of, specifiers, version_of
from pytest_conda_solvers._world.records import Record

# Rising. The versions of one string are equal.
ORDER = [
    *("2.3dev4", "2.3a_", "2.3aa 2.3AA", "2.3rc1", "2.3.dev1 2.3.0dev1", "2.3.b2", "2.3+cpu"),
    *("2.3 2.3.0 2_3 02.03+0", "2.3+1", "2.3.post1", "2.3.1", "2.3post1", "2.10", "1!0.1"),
]


def record(version="1.8.4", build="h1_0", **fields):
    fields = {"name": "lib", "version": version, "build": build, **fields}
    return Record("main", "linux-64", f"lib-{version}-{build}.conda", fields)


def test_versions_sort_by_cep_33():
    placed = [
        (place, version_of(text)) for place, each in enumerate(ORDER) for text in each.split()
    ]

    for place, version in placed:
        for other_place, other in placed:
            assert (version < other, version == other) == (
                place < other_place,
                place == other_place,
            )


def test_versions_sort_as_in_conda_and_rattler():
    rng = random.Random(0)
    for _ in range(3000):
        one = grammar.random_version(rng)
        texts = one, grammar.near(rng, one)
        readers = [version_of, VersionOrder]
        if not any(text.endswith(("post_", "dev_")) for text in texts):  # the dataset's READ06
            readers.append(rattler.Version)

        orders = {(a < b, a == b) for a, b in (map(reader, texts) for reader in readers)}

        assert len(orders) == 1, texts


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("lib=1.8", True),
        ("lib 1.8", False),
        ("lib=1.8=h1_0", False),
        ("lib 1.*.4 H1_*", True),
        ("lib >= 1, < 3", True),
        ("lib <1,>0|1.8.4", True),
        ("lib <1,(>0|1.8.4)", False),
        ("lib ~=1.7", True),
        ("lib ~=1.7.1", False),
        ("lib 9[version=1.8.4]", True),
        ("lib[name=other]", True),
        ("^l.b$[build='^h\\d_0$']", True),
        ("main/noarch::lib", False),
        ("lib[build_number='>=1']", False),
        ("lib[license=mit]", True),
        ("lib[flags=[cuda, 'blas:*']]", True),
        ("lib[flags=blas]", False),
        ('lib[extras=[none],when="ghost"]', True),
    ],
)
def test_matching(text, matches):
    one = record(license="MIT", flags=["cuda", "blas:mkl"])

    assert {spec_of(text).matches(one, reading) for reading in Reading} == {matches}


@pytest.mark.parametrize(
    ("text", "version", "usual"),
    [
        ("lib !=1.8", "1.8.4", True),
        ("lib 1.1.*", "1.1rc1", True),
        ("lib =1.8 h1_0", "1.8.4", False),
        ("lib >1,==1.*", "1.8.4", False),
        ("lib ~=1.0+1", "1.1", True),
    ],
)
def test_a_disputed_spec_has_both_readings(text, version, usual):
    found = [spec_of(text).matches(record(version), reading) for reading in Reading]

    assert found == [usual, True, False]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (" ", "it is empty"),
        ("lib >=", 'a version is missing after ">="'),
        ("lib 1..2", "it has an empty segment"),
        ("lib (1|2", '")" is missing before the end'),
        ("lib[version=1", '"]" is missing'),
        ("lib[verison=1]", 'no field "verison"; did you mean "version"'),
        ("lib[extras=Big]", '"Big" in extras does not have the form'),
        ('lib[when="a and"]', "something is missing before the end"),
        ("lib[when='a[when=b]']", "it can have no condition of its own"),
    ],
)
def test_a_malformed_spec_is_refused_with_the_reason(text, reason):
    with pytest.raises(SpecError) as error:
        spec_of(text)

    assert reason in str(error.value)


def test_and_binds_more_tightly_than_or_in_a_condition():
    def holds(condition, present):
        return spec_of(f'lib[when="{condition}"]').when.holds(lambda spec: spec.name in present)

    assert holds("android or b and c", ["android"])
    assert not holds("(android or b) and c", ["android"])


def test_the_canonical_text_means_the_same_and_is_its_own_canonical_text():
    rng = random.Random(0)
    for _ in range(1500):
        pair = grammar.random_pair(rng)
        spec, one = spec_of(pair.spec), Record("main", "linux-64", "", pair.fields)
        again = spec_of(spec.canonical)

        assert again.canonical == spec.canonical, pair.spec
        assert again.matches(one) == spec.matches(one), pair.spec


def test_each_difference_from_conda_and_rattler_is_explained():
    tally, unexplained = spec_pairs.compare(3000, seed=1)

    assert unexplained == []
    assert min(tally["match"], tally["no match"]) > 900


def test_the_comparison_sees_a_wrong_reading(monkeypatch):
    monkeypatch.setitem(specifiers.COMPARISONS, "<=", specifiers.COMPARISONS["<"])
    monkeypatch.setattr("pytest_conda_solvers._specs.spec.specifier_of", specifiers.Specifier)
    monkeypatch.setattr(spec_pairs, "spec_of", spec_of.__wrapped__)

    _, unexplained = spec_pairs.compare(300, seed=1)

    assert {library for library, *_ in unexplained} == {"by_conda", "by_rattler"}


def test_each_departure_is_a_case_that_cites_its_clause():
    files = ("spec-readings", "spec-syntax", "version-matching")
    entries = (entry for name in files for entry in load_suite(bundled_suite() / f"{name}.yaml"))
    citing = {entry.spec.id for entry in entries if entry.spec.cites}

    assert {case for cases in spec_pairs.DEPARTURES.values() for case in cases} <= citing


def test_the_oracle_loads_no_solver():
    code = (
        "import sys, pytest_conda_solvers._oracle.questions;"
        "print({'conda', 'rattler', 'libmambapy'} & sys.modules.keys())"
    )

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("reading", Reading)
def test_selecting_from_sorted_versions_is_the_same_as_asking_of_each(reading):
    rng = random.Random(1)
    for _ in range(150):
        seeds = [grammar.random_version(rng) for _ in range(6)]
        texts = [grammar.near(rng, rng.choice(seeds)) for _ in range(rng.randint(0, 60))]
        versions = sorted(map(version_of, [*seeds, *texts]))
        for logic in ("{}", "{}", "{}", "{},{}", "({}|{}),{}") * 4:
            clauses = [grammar.random_clause(rng, rng.choice(versions).text) for _ in "123"]
            spec = spec_of(f"lib[version='{logic.format(*clauses)}']")

            mask = spec.select_versions(versions, reading)

            taken = [
                version.text for version in versions if spec.takes_version(version.text, reading)
            ]
            assert [v.text for n, v in enumerate(versions) if mask >> n & 1] == taken, spec
