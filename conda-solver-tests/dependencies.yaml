# Following dependencies in a new environment, and backing out of choices that lead nowhere.
format_version: 1

sources:
  - &test_empty
    node_id: conda/testing/solver_helpers.py::SolverTests::test_empty
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L240-L242
  - &depends
    node_id: docs/source/user-guide/concepts/pkg-specs.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/concepts/pkg-specs.rst?plain=1#L125-L128
  - &best_solution
    node_id: docs/source/dev-guide/deep-dives/solvers.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solvers.md?plain=1#L444-L466
  - &test_indirect_dep_optimized_by_version_over_package_count
    node_id: tests/core/test_solve.py::test_indirect_dep_optimized_by_version_over_package_count
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3869-L3913
  - &test_nonexistent_deps
    node_id: conda/testing/solver_helpers.py::SolverTests::test_nonexistent_deps
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L659-L799
  - &test_get_reduced_index_broadening_with_unsatisfiable_early_dep
    node_id: conda/testing/solver_helpers.py::SolverTests::test_get_reduced_index_broadening_with_unsatisfiable_early_dep
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L1180-L1212
  - &test_get_reduced_index_broadening_preferred_solution
    node_id: conda/testing/solver_helpers.py::SolverTests::test_get_reduced_index_broadening_preferred_solution
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L1214-L1252
  - &test_unsat_any_two_not_three
    node_id: conda/testing/solver_helpers.py::SolverTests::test_unsat_any_two_not_three
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L530-L565
  - &test_get_dists
    node_id: conda/testing/solver_helpers.py::SolverTests::test_get_dists
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L401-L405
  - &add_pip
    node_id: conda/base/context.py
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/base/context.py#L1477-L1482

tests:
  - name: an empty request gives an empty environment
    id: DEP01
    kind: solve
    tags: [core, dependencies]
    rule: needless
    description: Nothing is installed merely because a channel has it.
    provenance: *test_empty
    input:
      packages:
        - {name: lib, version: "1"}
    output:
      final_state: []

  - name: dependencies are followed to any depth
    id: DEP02
    kind: solve
    tags: [core, dependencies]
    rule: dependency
    cites: [CEP34-depends]
    description: Each package needs the next, and nothing needs the last one listed.
    provenance: *depends
    input:
      packages:
        - {name: app, version: "1", depends: [gui]}
        - {name: gui, version: "1", depends: [font]}
        - {name: font, version: "1", depends: [zip]}
        - {name: zip, version: "1"}
        - {name: unrelated, version: "1"}
      specs_to_add: [app]
    output:
      final_state: [zip-1-0, font-1-0, gui-1-0, app-1-0]
      ordered: false

  - name: a shared dependency meets every range
    id: DEP03
    kind: solve
    tags: [core, dependencies]
    rule: dependency
    cites: [CEP34-depends]
    description: One record of base serves both sides, and only 2 is in both ranges.
    provenance: *depends
    input:
      packages:
        - {name: app, version: "1", depends: [left, right]}
        - {name: left, version: "1", depends: ["base <3"]}
        - {name: right, version: "1", depends: ["base >=2"]}
        - {name: base, version: "1"}
        - {name: base, version: "2"}
        - {name: base, version: "3"}
      specs_to_add: [app]
    output:
      final_state: [base-2-0, left-1-0, right-1-0, app-1-0]
      ordered: false

  - name: two dependencies on one name both apply
    id: DEP04
    kind: solve
    tags: [core, dependencies]
    rule: dependency
    cites: [CEP34-depends]
    description: Built packages often list a name twice. Either entry alone would allow a newer lib.
    provenance: *depends
    input:
      packages:
        - {name: app, version: "1", depends: ["lib <4", "lib !=3"]}
        - {name: lib, version: "2"}
        - {name: lib, version: "3"}
        - {name: lib, version: "4"}
      specs_to_add: [app]
    output:
      final_state: [lib-2-0, app-1-0]
      ordered: false

  - name: only the chosen version brings its dependencies
    id: DEP05
    kind: solve
    tags: [core, dependencies]
    rule: needless
    description: helper is needed by the old version alone.
    provenance: *best_solution
    input:
      packages:
        - {name: app, version: "1", depends: [helper]}
        - {name: app, version: "2"}
        - {name: helper, version: "1"}
      specs_to_add: [app]
    output:
      final_state: [app-2-0]

  - name: the newest version wins although it needs more packages
    id: DEP06
    kind: solve
    tags: [core, dependencies]
    rule: newest
    description: The version of a request is optimised long before the number of packages.
    provenance: *best_solution
    input:
      packages:
        - {name: app, version: "1"}
        - {name: app, version: "2", depends: [left, right]}
        - {name: left, version: "1"}
        - {name: right, version: "1"}
      specs_to_add: [app]
    output:
      final_state: [left-1-0, right-1-0, app-2-0]
      ordered: false

  - name: a request outranks the version of a dependency
    id: DEP07
    kind: solve
    tags: [core, dependencies]
    rule: newest
    description: >-
      Requests are optimised first, so app 2 is taken although it holds lib back by two versions.
    provenance: *best_solution
    input:
      packages:
        - {name: app, version: "1", depends: [lib]}
        - {name: app, version: "2", depends: ["lib <2"]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: lib, version: "3"}
      specs_to_add: [app]
    output:
      final_state: [lib-1-0, app-2-0]
      ordered: false

  - name: an indirect version outranks the number of packages
    id: DEP08
    kind: solve
    tags: [conda-policy, dependencies]
    description: The versions of dependencies are optimised before the size of the solution.
    provenance: *test_indirect_dep_optimized_by_version_over_package_count
    input:
      packages:
        - {name: app, version: "1", depends: [bundle]}
        - {name: bundle, version: "1"}
        - {name: bundle, version: "2", depends: [left, right]}
        - {name: left, version: "1"}
        - {name: right, version: "1"}
      specs_to_add: [app]
    output:
      final_state: [left-1-0, right-1-0, bundle-2-0, app-1-0]
      ordered: false

  - name: a version with a missing dependency is passed over
    id: DEP09
    kind: solve
    tags: [core, dependencies]
    rule: dependency
    description: No channel has ghost, so app 2 cannot be installed and app 1 can.
    provenance: *test_nonexistent_deps
    absent: [ghost]
    input:
      packages: &haunted
        - {name: app, version: "1"}
        - {name: app, version: "2", depends: [ghost]}
      specs_to_add: [app]
    output:
      final_state: [app-1-0]

  - name: a request for a version with a missing dependency fails
    id: DEP10
    kind: unsatisfiable
    tags: [conda-policy, dependencies]
    description: The request rules out the version that works.
    provenance: *test_nonexistent_deps
    absent: [ghost]
    input:
      packages: *haunted
      specs_to_add: ["app 2"]
    error:
      message_includes: [ghost]

  - name: a missing package deep down rules out the top
    id: DEP11
    kind: solve
    tags: [core, dependencies]
    rule: dependency
    description: app 2 needs lib 2, which needs a package that no channel has.
    provenance: *test_nonexistent_deps
    absent: [ghost]
    input:
      packages:
        - {name: app, version: "1", depends: ["lib 1"]}
        - {name: app, version: "2", depends: ["lib 2"]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2", depends: [ghost]}
      specs_to_add: [app]
    output:
      final_state: [lib-1-0, app-1-0]
      ordered: false

  - name: a broken build gives way to an earlier build
    id: DEP12
    kind: solve
    tags: [core, dependencies]
    rule: dependency
    description: The version stays the newest. Only the build number has to give.
    provenance: *test_nonexistent_deps
    absent: [ghost]
    input:
      packages:
        - {name: app, version: "1"}
        - {name: app, version: "2"}
        - {name: app, version: "2", build: "1", build_number: 1, depends: [ghost]}
      specs_to_add: [app]
    output:
      final_state: [app-2-0]

  - name: an impossible old version does not hide the new one
    id: DEP13
    kind: solve
    tags: [core, dependencies]
    rule: swap
    description: Nothing meets the range of tool 1, which says nothing about tool 2.
    provenance: *test_get_reduced_index_broadening_with_unsatisfiable_early_dep
    input:
      packages:
        - {name: tool, version: "1", depends: ["engine <1"]}
        - {name: tool, version: "2", depends: [engine]}
        - {name: engine, version: "1", depends: [fuel]}
        - {name: fuel, version: "1"}
      specs_to_add: [tool]
    output:
      final_state: [fuel-1-0, engine-1-0, tool-2-0]
      ordered: false

  - name: the narrow range of an old version does not hold others back
    id: DEP14
    kind: solve
    tags: [core, dependencies]
    rule: swap
    description: The range of tool 1 binds only if tool 1 is chosen.
    provenance: *test_get_reduced_index_broadening_preferred_solution
    input:
      packages:
        - {name: tool, version: "1", depends: [engine, "fuel 1"]}
        - {name: tool, version: "2", depends: [engine]}
        - {name: engine, version: "1", depends: [fuel]}
        - {name: fuel, version: "1"}
        - {name: fuel, version: "2"}
      specs_to_add: [tool]
    output:
      final_state: [fuel-2-0, engine-1-0, tool-2-0]
      ordered: false

  - name: one request moves another to an older version
    id: DEP15
    kind: solve
    tags: [core, dependencies]
    rule: dependency
    description: writer has one version, and it shares a format only with reader 1.
    provenance: *best_solution
    input:
      packages:
        - {name: reader, version: "1", depends: ["format 1"]}
        - {name: reader, version: "2", depends: ["format 2"]}
        - {name: writer, version: "1", depends: ["format 1"]}
        - {name: format, version: "1"}
        - {name: format, version: "2"}
      specs_to_add: [reader, writer]
    output:
      final_state: [format-1-0, reader-1-0, writer-1-0]
      ordered: false

  - name: a conflict three levels down is backed out of
    id: DEP16
    kind: solve
    tags: [core, dependencies]
    rule: dependency
    description: >-
      The newest app leads through gui and font to zip 2, which the second request forbids.
    provenance: *best_solution
    input:
      packages:
        - {name: app, version: "1", depends: ["gui 1"]}
        - {name: app, version: "2", depends: ["gui 2"]}
        - {name: gui, version: "1", depends: ["font 1"]}
        - {name: gui, version: "2", depends: ["font 2"]}
        - {name: font, version: "1", depends: ["zip 1"]}
        - {name: font, version: "2", depends: ["zip 2"]}
        - {name: zip, version: "1"}
        - {name: zip, version: "2"}
      specs_to_add: [app, "zip<2"]
    output:
      final_state: [zip-1-0, font-1-0, gui-1-0, app-1-0]
      ordered: false

  - name: either of two requests may be the newest
    id: DEP17
    kind: solve
    tags: [conda-policy, dependencies]
    description: >-
      Each new version needs the old version of the other. Both mixes are equally good, and have the
      key.
    provenance: *best_solution
    input:
      packages:
        - {name: left, version: "1"}
        - {name: left, version: "2", depends: ["right 1", key]}
        - {name: right, version: "1"}
        - {name: right, version: "2", depends: ["left 1", key]}
        - {name: key, version: "1"}
      specs_to_add: [left, right]
    output:
      includes: [left, right, key]

  - name: any two of three packages fit
    id: DEP18
    kind: solve
    tags: [core, dependencies]
    rule: dependency
    description: red and green share exactly one version of base.
    provenance: *test_unsat_any_two_not_three
    input:
      packages: &three
        - {name: red, version: "1", depends: ["base 1|2"]}
        - {name: green, version: "1", depends: ["base 2|3"]}
        - {name: blue, version: "1", depends: ["base 1|3"]}
        - {name: base, version: "1"}
        - {name: base, version: "2"}
        - {name: base, version: "3"}
      specs_to_add: [red, green]
    output:
      final_state: [base-2-0, red-1-0, green-1-0]
      ordered: false

  - name: all three packages do not fit
    id: DEP19
    kind: unsatisfiable
    tags: [core, dependencies]
    rule: dependency
    description: >-
      Each version of base is ruled out by one of the three, although every pair agrees on one.
    provenance: *test_unsat_any_two_not_three
    input:
      packages: *three
      specs_to_add: [red, green, blue]
    error:
      exception: UnsatisfiableError

  - name: a metapackage fixes its members
    id: DEP20
    kind: solve
    tags: [core, dependencies]
    rule: dependency
    description: >-
      The old release of the metapackage names exact versions, so the newer ones are left.
    provenance: *test_get_dists
    input:
      packages:
        - {name: suite, version: "2023", depends: ["editor 1 0", "shell 4 0"]}
        - {name: suite, version: "2024", depends: ["editor 2 0", "shell 5 0"]}
        - {name: editor, version: "1"}
        - {name: editor, version: "2"}
        - {name: shell, version: "4"}
        - {name: shell, version: "5"}
      specs_to_add: ["suite=2023"]
    output:
      final_state: [editor-1-0, shell-4-0, suite-2023-0]
      ordered: false

  - name: pip comes with python when the setting is on
    id: DEP21
    kind: solve
    tags: [conda-policy, dependencies]
    description: The setting adds pip to the dependencies of python.
    provenance: *add_pip
    input:
      packages: &pip
        - {name: python, version: "3.12.1"}
        - {name: pip, version: "24", depends: [python]}
      add_pip: true
      specs_to_add: [python]
    output:
      final_state: [python-3.12.1-0, pip-24-0]
      ordered: false

  - name: pip stays out when the setting is off
    id: DEP22
    kind: solve
    tags: [core, dependencies]
    rule: needless
    description: The record of python does not depend on pip.
    provenance: *add_pip
    input:
      packages: *pip
      add_pip: false
      specs_to_add: [python]
    output:
      final_state: [python-3.12.1-0]
