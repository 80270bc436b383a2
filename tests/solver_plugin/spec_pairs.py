"""Compare the oracle's reading of specs and versions with conda's and py-rattler's.

    python tests/solver_plugin/spec_pairs.py PAIRS [SEED]

The specs are those that CEP 29 allows. A library agrees if some reading of a disputed clause gives
its answer.
"""

import logging
import random
import re
import sys
from collections import Counter
from functools import reduce
from itertools import combinations

import rattler
import rattler.exceptions
from conda.exceptions import InvalidSpec
from conda.models.match_spec import MatchSpec
from conda.models.records import PackageRecord

from pytest_conda_solvers._fuzz.generate.grammar import Pair, random_pair
from pytest_conda_solvers._specs import Reading, spec_of
from pytest_conda_solvers._world.records import Record


def by_conda(pair):
    try:
        return MatchSpec(pair.spec).match(PackageRecord(**pair.fields, subdir="linux-64"))
    except InvalidSpec:
        return None


def by_rattler(pair):
    try:
        spec = rattler.MatchSpec(pair.spec, exact_names_only=False)
    except rattler.exceptions.InvalidMatchSpecError:
        return None
    return spec.matches(rattler.PackageRecord(**pair.fields, subdir="linux-64"))


def by_the_oracle(pair):
    record = Record("channel", "linux-64", "", pair.fields)
    return {spec_of(pair.spec).matches(record, reading) for reading in Reading}


def respelt(pattern, replacement):
    def respell(pair):
        return pair._replace(clauses=tuple(re.sub(pattern, replacement, c) for c in pair.clauses))

    return respell


def vouched(witness, is_affected):
    """Put for a clause one that is plainly true or false, as the other library reads the clause."""

    def settle(pair, clause):
        if not is_affected(clause, pair.fields["version"]):
            return clause
        return (
            "<9!9" if witness(Pair("pkg {version}", "{0}", (clause,), "", pair.fields)) else ">9!9"
        )

    return lambda pair: pair._replace(clauses=tuple(settle(pair, c) for c in pair.clauses))


def multiplied_out(pair):
    return pair._replace(logic="{0},{1}|{0},{2}") if "(" in pair.logic else pair


def in_lower_case(pair):
    fields = {**pair.fields, "build": pair.fields["build"].lower()}
    return pair._replace(build=pair.build.lower(), fields=fields)


def without_tilde(pair):
    """Plain clauses stand in for the two halves, as conda misreads parentheses too."""

    def settle(clause):
        if not clause.startswith("~=") or not re.search("[_+]", clause):
            return clause
        series = re.sub(r"[._][^._]+_?$", "", clause[2:].partition("+")[0])
        halves = Pair(
            "pkg {version}", "{0},{1}", (f">={clause[2:]}", f"{series}.*"), "", pair.fields
        )
        return "<9!9" if by_conda(halves) else ">9!9"

    return pair._replace(clauses=tuple(map(settle, pair.clauses)))


def is_text(clause, version):
    return clause.startswith("^") or "*" in clause[:-1]


def is_longer(clause, version):
    """Whether a fuzzy clause has more segments than a version that does not end in a number."""
    *first, last = re.split(r"[._](?=.)", version.partition("+")[0])
    fuzzy = clause.endswith("*") or re.match("~?=[^=]", clause)
    return fuzzy and not last.isdigit() and len(re.findall("[._][^*]", clause)) > len(first)


# Where a library departs from the text: the dataset's case for it, and a way to say the same
# without that form.
DEPARTURES = {
    by_conda: {
        "READ01": multiplied_out,
        "SYN07": respelt(" ", ""),
        "SYN20": in_lower_case,
        "READ02": respelt(r"^==?(.+?)\.?\*$", r"\1.*"),
        "READ03": without_tilde,
    },
    by_rattler: {
        "SYN07": respelt(" ", ""),
        "VM03": vouched(by_conda, is_text),
        "VM14": respelt(r"^==(.*\*)$", r"\1"),
        "READ05": vouched(by_conda, is_longer),
        "READ08": vouched(by_conda, lambda clause, _: re.match(r"=[^=]*\+|.*\+.*\*$", clause)),
        "READ06": vouched(by_conda, lambda *texts: re.search(r"(post|dev)_\b", " ".join(texts))),
    },
}


def compare(count, seed):
    """Return how often each departure explained a difference, and the differences that none did.

    A difference is explained if the library agrees once the forms that it misreads are spelt
    otherwise, and the oracle gives the new spelling no answer that it did not give the old one.
    """
    rng, tally, unexplained = random.Random(seed), Counter(), []
    for _ in range(count):
        pair = random_pair(rng)
        ours = by_the_oracle(pair)
        tally["disputed" if len(ours) > 1 else "match" if True in ours else "no match"] += 1
        for library, departures in DEPARTURES.items():
            if library(pair) in ours:
                continue
            sets = (c for n in range(len(departures)) for c in combinations(departures, n + 1))
            for cases in sets:
                other = reduce(lambda each, case, known=departures: known[case](each), cases, pair)
                if other != pair and library(other) in ours & by_the_oracle(other):
                    tally.update((library.__name__, case) for case in cases)
                    break
            else:
                unexplained.append((library.__name__, pair.spec, pair.fields, ours))
    return tally, unexplained


if __name__ == "__main__":
    logging.disable()  # conda warns of each deprecated spelling
    tally, unexplained = compare(int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0)
    print(*sorted(tally.items(), key=str), *unexplained, sep="\n")
    print(f"unexplained: {len(unexplained)}")
    sys.exit(bool(unexplained))
