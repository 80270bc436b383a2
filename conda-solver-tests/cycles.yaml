# Packages that need each other. No order within a cycle is more right than another.
format_version: 1

sources:
  - &test_circular_dependencies
    node_id: conda/testing/solver_helpers.py::SolverTests::test_circular_dependencies
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L844-L859
  - &depends
    node_id: docs/source/user-guide/concepts/pkg-specs.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/concepts/pkg-specs.rst?plain=1#L125-L128
  - &remove_spec
    node_id: conda/models/prefix_graph.py::PrefixGraph::remove_spec
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/models/prefix_graph.py#L77-L104
  - &solve_options
    node_id: conda/core/solve.py::Solver::solve_final_state
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/core/solve.py#L392-L427

tests:
  - name: two packages that need each other install together
    id: CYC01
    kind: solve
    tags: [core, cycles]
    rule: dependency
    description: Requesting either brings both.
    provenance: *test_circular_dependencies
    input:
      packages: &pair
        - {name: left, version: "1", depends: [right]}
        - {name: right, version: "1", depends: [left]}
        - {name: other, version: "1"}
      specs_to_add: [left]
    output:
      final_state: [left-1-0, right-1-0]
      ordered: false

  - name: a package may depend on itself
    id: CYC02
    kind: solve
    tags: [core, cycles]
    rule: dependency
    description: The record meets its own dependency.
    provenance: *depends
    input:
      packages:
        - {name: lib, version: "1", depends: ["lib >=1"]}
      specs_to_add: [lib]
    output:
      final_state: [lib-1-0]

  - name: a record that needs another version of itself is passed over
    id: CYC03
    kind: solve
    tags: [core, cycles]
    rule: dependency
    description: An environment holds one lib, so lib 2 can never be installed.
    provenance: *depends
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2", depends: ["lib 1"]}
      specs_to_add: [lib]
    output:
      final_state: [lib-1-0]

  - name: a cycle limits the package that it starts from
    id: CYC04
    kind: solve
    tags: [core, cycles]
    rule: dependency
    description: The way back from the third package allows only first 1.
    provenance: *depends
    input:
      packages:
        - {name: first, version: "1", depends: [second]}
        - {name: first, version: "2", depends: [second]}
        - {name: second, version: "1", depends: [third]}
        - {name: third, version: "1", depends: ["first <2"]}
      specs_to_add: [first]
    output:
      final_state: [first-1-0, second-1-0, third-1-0]
      ordered: false

  - name: a cycle that never closes is unsatisfiable
    id: CYC05
    kind: unsatisfiable
    tags: [core, cycles]
    rule: dependency
    description: Each version of left leads, through right, to the other version of left.
    provenance: *depends
    input:
      packages:
        - {name: left, version: "1", depends: ["right 1"]}
        - {name: left, version: "2", depends: ["right 2"]}
        - {name: right, version: "1", depends: ["left 2"]}
        - {name: right, version: "2", depends: ["left 1"]}
      specs_to_add: [left]
    error: {}

  - name: a cycle is updated as a whole
    id: CYC06
    kind: solve
    tags: [core, cycles]
    rule: dependency
    description: Neither package could move alone.
    provenance: *test_circular_dependencies
    input:
      packages:
        - {name: left, version: "1", depends: ["right 1"]}
        - {name: left, version: "2", depends: ["right 2"]}
        - {name: right, version: "1", depends: ["left 1"]}
        - {name: right, version: "2", depends: ["left 2"]}
      prefix: [left-1-0, right-1-0]
      history_specs: [left]
      specs_to_add: ["left=2"]
    output:
      final_state: [left-2-0, right-2-0]
      ordered: false

  - name: removing one member removes the cycle
    id: CYC07
    kind: solve
    tags: [conda-policy, cycles]
    description: left depends on right, so it goes too.
    provenance: *remove_spec
    input:
      packages: *pair
      prefix: [left-1-0, right-1-0, other-1-0]
      history_specs: [left, other]
      specs_to_remove: [right]
    output:
      final_state: [other-1-0]

  - name: prune drops a cycle that nothing needs
    id: CYC08
    kind: solve
    tags: [conda-policy, cycles]
    description: Each member has a dependant, but no request leads to either.
    provenance: *solve_options
    xfail_solvers: {libmamba: other-answer}
    xfail_reason: Keeps packages that only need each other.
    input:
      packages: *pair
      prefix: [left-1-0, right-1-0, other-1-0]
      history_specs: [left, other]
      specs_to_add: [other]
      prune: true
    output:
      final_state: [other-1-0]
