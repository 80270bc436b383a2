# Why an update went nowhere: which records of a solution hold the requested package at its version.
format_version: 1

sources:
  - &test_determine_constricting_specs_conflicts
    node_id: tests/core/test_solve.py::test_determine_constricting_specs_conflicts
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3595-L3631
  - &test_determine_constricting_specs_conflicts_upperbound
    node_id: tests/core/test_solve.py::test_determine_constricting_specs_conflicts_upperbound
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3634-L3670
  - &test_determine_constricting_specs_multi_conflicts
    node_id: tests/core/test_solve.py::test_determine_constricting_specs_multi_conflicts
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3673-L3724
  - &constricting
    node_id: conda/core/solve.py::Solver::determine_constricting_specs
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/core/solve.py#L571-L610
  - &test_determine_constricting_specs_no_conflicts_upperbound_compound_depends
    node_id: tests/core/test_solve.py::test_determine_constricting_specs_no_conflicts_upperbound_compound_depends
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3727-L3763
  - &test_determine_constricting_specs_no_conflicts_version_star
    node_id: tests/core/test_solve.py::test_determine_constricting_specs_no_conflicts_version_star
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3766-L3802
  - &test_determine_constricting_specs_no_conflicts_no_upperbound
    node_id: tests/core/test_solve.py::test_determine_constricting_specs_no_conflicts_no_upperbound
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3830-L3866
  - &test_determine_constricting_specs_no_conflicts_free
    node_id: tests/core/test_solve.py::test_determine_constricting_specs_no_conflicts_free
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3805-L3827

tests:
  - name: an exact dependency constricts
    id: HELD01
    kind: determine_constricting_specs
    tags: [conda-policy, constrictions]
    description: app accepts no other lib.
    provenance: *test_determine_constricting_specs_conflicts
    input:
      specs_to_add: [lib]
      solution_records:
        - {name: lib, version: "1.4"}
        - {name: app, version: "1", depends: ["lib ==1.4"]}
    output:
      constrictions:
        - {package: app, constricting_match_spec: "lib ==1.4"}

  - name: an upper bound at the current version constricts
    id: HELD02
    kind: determine_constricting_specs
    tags: [conda-policy, constrictions]
    description: lib has reached the bound.
    provenance: *test_determine_constricting_specs_conflicts_upperbound
    input:
      specs_to_add: [lib]
      solution_records:
        - {name: lib, version: "1.4"}
        - {name: app, version: "1", depends: ["lib <=1.4"]}
    output:
      constrictions:
        - {package: app, constricting_match_spec: "lib <=1.4"}

  - name: every constricting dependant is reported
    id: HELD03
    kind: determine_constricting_specs
    tags: [conda-policy, constrictions]
    description: Two of the three dependants leave no room.
    provenance: *test_determine_constricting_specs_multi_conflicts
    input:
      specs_to_add: [lib]
      solution_records:
        - {name: lib, version: "1.4"}
        - {name: app, version: "1", depends: ["lib ==1.4"]}
        - {name: tool, version: "1", depends: ["lib <=1.4"]}
        - {name: script, version: "1", depends: [lib]}
    output:
      constrictions:
        - {package: app, constricting_match_spec: "lib ==1.4"}
        - {package: tool, constricting_match_spec: "lib <=1.4"}

  - name: only the upper half of a range is reported
    id: HELD04
    kind: determine_constricting_specs
    tags: [conda-policy, constrictions]
    description: The lower bound has no part in holding lib back.
    provenance: *constricting
    input:
      specs_to_add: [lib]
      solution_records:
        - {name: lib, version: "1.4"}
        - {name: app, version: "1", depends: ["lib >=1.2,<=1.4"]}
    output:
      constrictions:
        - {package: app, constricting_match_spec: "lib <=1.4"}

  - name: a range with room does not constrict
    id: HELD05
    kind: determine_constricting_specs
    tags: [conda-policy, constrictions]
    description: 1.10 is above 1.4 as a version, though not as text.
    provenance: *test_determine_constricting_specs_no_conflicts_upperbound_compound_depends
    input:
      specs_to_add: [lib]
      solution_records:
        - {name: lib, version: "1.4"}
        - {name: app, version: "1", depends: ["lib >=1.2,<1.10"]}
    output:
      constrictions: []

  - name: a series does not constrict
    id: HELD06
    kind: determine_constricting_specs
    tags: [conda-policy, constrictions]
    description: Any later 1.x would do.
    provenance: *test_determine_constricting_specs_no_conflicts_version_star
    input:
      specs_to_add: [lib]
      solution_records:
        - {name: lib, version: "1.4"}
        - {name: app, version: "1", depends: ["lib 1.*"]}
    output:
      constrictions: []

  - name: a lower bound does not constrict
    id: HELD07
    kind: determine_constricting_specs
    tags: [conda-policy, constrictions]
    description: lib sits on the bound, and is free to rise.
    provenance: *test_determine_constricting_specs_no_conflicts_no_upperbound
    input:
      specs_to_add: [lib]
      solution_records:
        - {name: lib, version: "1.4"}
        - {name: app, version: "1", depends: ["lib >=1.4"]}
    output:
      constrictions: []

  - name: a package without dependants is not constricted
    id: HELD08
    kind: determine_constricting_specs
    tags: [conda-policy, constrictions]
    description: Its own exact dependency holds base, and not lib.
    provenance: *test_determine_constricting_specs_no_conflicts_free
    input:
      specs_to_add: [lib]
      solution_records:
        - {name: lib, version: "1.4", depends: ["base ==1"]}
        - {name: base, version: "1"}
    output:
      constrictions: []

  - name: a dependency on a similar name does not constrict
    id: HELD09
    kind: determine_constricting_specs
    tags: [conda-policy, constrictions]
    description: libextra is another package.
    provenance: *constricting
    input:
      specs_to_add: [lib]
      solution_records:
        - {name: lib, version: "1.4"}
        - {name: libextra, version: "1.4"}
        - {name: app, version: "1", depends: ["libextra ==1.4"]}
    output:
      constrictions: []
