# Removing and pruning. Backends may differ on whether a plain removal also drops dependencies that
# nothing needs any more, so no case here depends on that.
format_version: 1

sources:
  - &test_remove
    node_id: conda/testing/solver_helpers.py::SolverTests::test_remove
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L1067-L1122
  - &remove_specs
    node_id: conda/core/solve.py::Solver::_remove_specs
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/core/solve.py#L717-L777
  - &remove_spec
    node_id: conda/models/prefix_graph.py::PrefixGraph::remove_spec
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/models/prefix_graph.py#L77-L104
  - &installed_specs
    node_id: docs/source/dev-guide/deep-dives/solver-state.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solver-state.md?plain=1#L145-L164
  - &test_remove_with_constrained_dependencies
    node_id: tests/core/test_solve.py::test_remove_with_constrained_dependencies
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L2884-L2962
  - &test_force_remove_1
    node_id: tests/core/test_solve.py::test_force_remove_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L875-L968
  - &force_remove
    node_id: conda/cli/main_remove.py
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/cli/main_remove.py#L87-L95
  - &test_update_prune_1
    node_id: tests/core/test_solve.py::test_update_prune_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L560-L612
  - &test_update_prune_2
    node_id: tests/core/test_solve.py::test_update_prune_2
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L615-L690
  - &test_update_prune_3
    node_id: tests/core/test_solve.py::test_update_prune_3
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L693-L774
  - &test_update_prune_4
    node_id: tests/core/test_solve.py::test_update_prune_4
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L777-L832
  - &test_update_prune_5
    node_id: tests/core/test_solve.py::test_update_prune_5
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L835-L872
  - &solve_options
    node_id: conda/core/solve.py::Solver::solve_final_state
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/core/solve.py#L392-L427

tests:
  - name: removing a leaf keeps what was asked for
    id: RM01
    kind: solve_for_diff
    tags: [conda-policy, removal]
    description: lib is in the history, so it stays when its only dependant goes.
    provenance: *test_remove
    input:
      packages: &stack
        - {name: app, version: "1", depends: [lib]}
        - {name: lib, version: "1", depends: [base]}
        - {name: base, version: "1"}
        - {name: tool, version: "1", depends: [base]}
        - {name: other, version: "1"}
      prefix: [base-1-0, lib-1-0, app-1-0]
      history_specs: [app, lib]
      specs_to_remove: [app]
    output:
      unlink_precs: [app-1-0]

  - name: removing a dependency removes its dependants
    id: RM02
    kind: solve
    tags: [conda-policy, removal]
    description: lib needs base and app needs lib, so both go although app is in the history.
    provenance: *test_remove
    input:
      packages: *stack
      prefix: [base-1-0, lib-1-0, app-1-0, other-1-0]
      history_specs: [app, other]
      specs_to_remove: [base]
    output:
      final_state: [other-1-0]

  - name: a shared dependency outlives one of its users
    id: RM03
    kind: solve
    tags: [conda-policy, removal]
    description: tool still needs base.
    provenance: *remove_specs
    input:
      packages: *stack
      prefix: [base-1-0, lib-1-0, tool-1-0]
      history_specs: [lib, tool]
      specs_to_remove: [lib]
    output:
      final_state: [base-1-0, tool-1-0]

  - name: a request may remove a package and its dependant
    id: RM04
    kind: solve
    tags: [conda-policy, removal]
    description: Whichever is handled first, the other is not reported as missing.
    provenance: *remove_specs
    input:
      packages: *stack
      prefix: [base-1-0, lib-1-0, app-1-0]
      history_specs: [app, base]
      specs_to_remove: [lib, app]
    output:
      final_state: [base-1-0]

  - name: removing the last package leaves an empty environment
    id: RM05
    kind: solve
    tags: [core, removal]
    rule: removal
    description: The history still names the package, and must not bring it back.
    provenance: *remove_specs
    input:
      packages: *stack
      prefix: [other-1-0]
      history_specs: [other]
      specs_to_remove: [other]
    output:
      final_state: []

  - name: removing an absent package fails
    id: RM06
    kind: unsatisfiable
    tags: [conda-policy, removal]
    description: tool is in the channel, but not in the environment.
    provenance: *remove_specs
    input:
      packages: *stack
      prefix: [other-1-0]
      history_specs: [other]
      specs_to_remove: [tool]
    error:
      exception: PackagesNotFoundError
      message_includes: [tool]

  - name: removing a version that is not installed fails
    id: RM07
    kind: unsatisfiable
    tags: [conda-policy, removal]
    description: The spec has to match the installed record, and not only its name.
    provenance: *remove_specs
    input:
      packages:
        - {name: tool, version: "1"}
        - {name: tool, version: "2"}
      prefix: [tool-1-0]
      history_specs: [tool]
      specs_to_remove: ["tool=2"]
    error:
      exception: PackagesNotFoundError

  - name: a glob removes every name that matches
    id: RM08
    kind: solve
    tags: [conda-policy, removal]
    description: The pattern covers both plugins and not their host.
    provenance: *remove_spec
    input:
      packages:
        - {name: host, version: "1"}
        - {name: host-pdf, version: "1", depends: [host]}
        - {name: host-svg, version: "1", depends: [host]}
      prefix: [host-1-0, host-pdf-1-0, host-svg-1-0]
      history_specs: [host, host-pdf, host-svg]
      specs_to_remove: ["host-*"]
    output:
      final_state: [host-1-0]

  - name: a removal updates nothing
    id: RM09
    kind: solve_for_diff
    tags: [conda-policy, removal]
    description: Newer records exist for what stays, but nothing asks for them.
    provenance: *installed_specs
    xfail_solvers: {classic: other-answer}
    xfail_reason: >-
      By design, it holds only the packages of the history, and updates their dependencies.
    input:
      packages:
        - {name: app, version: "1", depends: [lib]}
        - {name: app, version: "2", depends: [lib]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: other, version: "1"}
      prefix: [lib-1-0, app-1-0, other-1-0]
      history_specs: [app, other]
      specs_to_remove: [other]
    output:
      unlink_precs: [other-1-0]

  - name: a removal follows dependencies and not constraints
    id: RM10
    kind: solve_for_diff
    tags: [conda-policy, removal]
    description: app needs plugin and goes with it. core only constrains it, and stays.
    provenance: *test_remove_with_constrained_dependencies
    input:
      packages:
        - {name: core, version: "1", constrains: ["plugin <2"]}
        - {name: plugin, version: "1"}
        - {name: app, version: "1", depends: [plugin, core]}
      prefix: [core-1-0, plugin-1-0, app-1-0]
      history_specs: [core, app]
      specs_to_remove: [plugin]
    output:
      unlink_precs: [app-1-0, plugin-1-0]
      link_precs: []

  - name: a removal needs no channel record
    id: RM11
    kind: solve
    tags: [conda-policy, removal]
    description: The channel has dropped retired, and the prefix's own record is enough.
    provenance: *remove_specs
    input:
      packages:
        - {name: other, version: "1"}
      prefix:
        - other-1-0
        - {name: retired, version: "1"}
      history_specs: [other, retired]
      specs_to_remove: [retired]
    output:
      final_state: [other-1-0]

  - name: a forced removal leaves dependants
    id: RM12
    kind: solve
    tags: [conda-policy, removal]
    description: app stays without the lib that it needs.
    provenance: *test_force_remove_1
    input:
      packages: *stack
      prefix: [base-1-0, lib-1-0, app-1-0]
      history_specs: [app]
      specs_to_remove: [lib]
      force_remove: true
    output:
      final_state: [base-1-0, app-1-0]
      ordered: false

  - name: a forced removal leaves dependencies
    id: RM13
    kind: solve_for_diff
    tags: [conda-policy, removal]
    description: Only the named package is touched, although nothing else needs lib and base.
    provenance: *force_remove
    input:
      packages: *stack
      prefix: [base-1-0, lib-1-0, app-1-0]
      history_specs: [app]
      specs_to_remove: [app]
      force_remove: true
    output:
      unlink_precs: [app-1-0]

  - name: prune drops what only the history asks for
    id: RM14
    kind: solve
    tags: [conda-policy, removal]
    description: With prune, the request describes the whole environment.
    provenance: *test_update_prune_1
    input:
      packages: *stack
      prefix: [base-1-0, other-1-0]
      history_specs: [base, other]
      specs_to_add: [base]
      prune: true
    output:
      final_state: [base-1-0]

  - name: prune drops the dependencies of what it drops
    id: RM15
    kind: solve
    tags: [conda-policy, removal]
    description: lib and base were there for app alone.
    provenance: *test_update_prune_2
    input:
      packages: *stack
      prefix: [base-1-0, lib-1-0, app-1-0, other-1-0]
      history_specs: [app, other]
      specs_to_add: [other]
      prune: true
    output:
      final_state: [other-1-0]

  - name: prune keeps what the request still needs
    id: RM16
    kind: solve_for_diff
    tags: [conda-policy, removal]
    description: base came with app, and tool needs it too.
    provenance: *test_update_prune_3
    input:
      packages: *stack
      prefix: [base-1-0, lib-1-0, app-1-0, tool-1-0]
      history_specs: [app, tool]
      specs_to_add: [tool]
      prune: true
    output:
      unlink_precs: [app-1-0, lib-1-0]

  - name: prune outranks freeze-installed
    id: RM17
    kind: solve
    tags: [conda-policy, removal]
    description: Freezing does not keep a package that is no longer requested.
    provenance: *test_update_prune_4
    input:
      packages: *stack
      prefix: [base-1-0, tool-1-0, other-1-0]
      history_specs: [tool, other]
      specs_to_add: [tool]
      prune: true
      update_modifier: freeze_installed
    output:
      final_state: [base-1-0, tool-1-0]

  - name: prune frees a request from the history
    id: RM18
    kind: solve
    tags: [conda-policy, removal]
    description: Without prune, the earlier request for lib 1 would rule out app.
    provenance: *test_update_prune_5
    input:
      packages:
        - {name: app, version: "1", depends: ["lib 2"]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
      prefix: [lib-1-0]
      history_specs: ["lib=1"]
      specs_to_add: [app]
      prune: true
    output:
      final_state: [lib-2-0, app-1-0]

  - name: a removal with prune drops the orphans
    id: RM19
    kind: solve
    tags: [conda-policy, removal]
    description: lib and base came as dependencies of app.
    provenance: *solve_options
    xfail_solvers: {classic: refused}
    xfail_reason: With prune, says that the installed package is not in the environment.
    input:
      packages: *stack
      prefix: [base-1-0, lib-1-0, app-1-0]
      history_specs: [app]
      specs_to_remove: [app]
      prune: true
    output:
      final_state: []
