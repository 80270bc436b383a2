# How far a solve moves what is installed: update-specs (the default), update-deps, update-all,
# freeze-installed, skipping the solve, aggressive updates and forced reinstalls.
format_version: 1

sources:
  - &test_fast_update_with_update_modifier_not_set
    node_id: tests/core/test_solve.py::test_fast_update_with_update_modifier_not_set
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L2271-L2388
  - &update_flags
    node_id: conda/cli/helpers.py::add_parser_update_modifiers
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/cli/helpers.py#L419-L470
  - &solve_options
    node_id: conda/core/solve.py::Solver::solve_final_state
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/core/solve.py#L392-L427
  - &test_update_deps_2
    node_id: tests/core/test_solve.py::test_update_deps_2
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L2200-L2268
  - &best_solution
    node_id: docs/source/dev-guide/deep-dives/solvers.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solvers.md?plain=1#L444-L466
  - &installed_specs
    node_id: docs/source/dev-guide/deep-dives/solver-state.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solver-state.md?plain=1#L145-L164
  - &test_update_deps_1
    node_id: tests/core/test_solve.py::test_update_deps_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L2085-L2197
  - &update_deps
    node_id: conda/core/solve.py::Solver::_post_sat_handling
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/core/solve.py#L1310-L1349
  - &update_python
    node_id: docs/source/user-guide/tasks/manage-python.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/tasks/manage-python.rst?plain=1#L85-L96
  - &test_update_all_1
    node_id: tests/core/test_solve.py::test_update_all_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L1145-L1227
  - &kept_specs
    node_id: docs/source/dev-guide/deep-dives/solver-state.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solver-state.md?plain=1#L103-L118
  - &libmamba_1008
    url: https://github.com/conda/conda-libmamba-solver/issues/1008
  - &test_freeze_deps_1
    node_id: tests/core/test_solve.py::test_freeze_deps_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3137-L3295
  - &test_aggressive_update_packages
    node_id: tests/core/test_solve.py::test_aggressive_update_packages
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L1857-L1972
  - &aggressive
    node_id: conda/base/context.py
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/base/context.py#L1483-L1488
  - &test_force_reinstall_1
    node_id: tests/core/test_solve.py::test_force_reinstall_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L2724-L2757
  - &test_force_reinstall_2
    node_id: tests/core/test_solve.py::test_force_reinstall_2
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L2760-L2778

tests:
  - name: requesting an installed package updates it
    id: UPD01
    kind: solve_for_diff
    tags: [conda-policy, update-modifiers]
    description: A requested package gets its best record, whatever is installed.
    provenance: *test_fast_update_with_update_modifier_not_set
    input:
      packages: &tool
        - {name: tool, version: "1"}
        - {name: tool, version: "2"}
      prefix: [tool-1-0]
      history_specs: [tool]
      specs_to_add: [tool]
    output:
      unlink_precs: [tool-1-0]
      link_precs: [tool-2-0]

  - name: a satisfied request can skip the solve
    id: UPD02
    kind: solve_for_diff
    tags: [conda-policy, update-modifiers]
    description: tool 1 matches the request, so the newer one is never looked at.
    provenance: *test_fast_update_with_update_modifier_not_set
    input:
      packages: *tool
      prefix: [tool-1-0]
      history_specs: [tool]
      specs_to_add: [tool]
      update_modifier: specs_satisfied_skip_solve
    output:
      unlink_precs: []
      link_precs: []

  - name: an unsatisfied request does not skip the solve
    id: UPD03
    kind: solve
    tags: [core, update-modifiers]
    rule: request
    description: The name is installed, but not in a version that matches.
    provenance: *update_flags
    input:
      packages: *tool
      prefix: [tool-1-0]
      history_specs: [tool]
      specs_to_add: ["tool>=2"]
      update_modifier: specs_satisfied_skip_solve
    output:
      final_state: [tool-2-0]

  - name: an update leaves a dependency that still fits
    id: UPD04
    kind: solve_for_diff
    tags: [conda-policy, update-modifiers]
    description: >-
      The default is to be conservative with dependencies. app 2 accepts the installed lib, so only
      app changes.
    provenance: *solve_options
    xfail_solvers: {classic: other-answer}
    xfail_reason: >-
      By design, it holds only the packages of the history, and updates their dependencies.
    input:
      packages: &chain
        - {name: app, version: "1", depends: [lib]}
        - {name: app, version: "2", depends: [lib]}
        - {name: lib, version: "1", depends: [base]}
        - {name: lib, version: "2", depends: [base]}
        - {name: base, version: "1"}
        - {name: base, version: "2"}
        - {name: tool, version: "1"}
        - {name: tool, version: "2"}
      prefix: [base-1-0, lib-1-0, app-1-0]
      history_specs: [app]
      specs_to_add: [app]
    output:
      unlink_precs: [app-1-0]
      link_precs: [app-2-0]

  - name: an update leaves a dependency that the history names
    id: UPD05
    kind: solve_for_diff
    tags: [conda-policy, update-modifiers]
    description: An earlier request for lib is not a request to update it now.
    provenance: *test_update_deps_2
    input:
      packages: *chain
      prefix: [base-2-0, lib-1-0, app-1-0]
      history_specs: [app, lib]
      specs_to_add: [app]
    output:
      unlink_precs: [app-1-0]
      link_precs: [app-2-0]

  - name: an update moves a dependency that no longer fits
    id: UPD06
    kind: solve
    tags: [conda-policy, update-modifiers]
    description: >-
      The version of the request counts before the number of updates. Once lib has to move, it gets
      its best record.
    provenance: *best_solution
    input:
      packages:
        - {name: app, version: "1", depends: [lib]}
        - {name: app, version: "2", depends: ["lib >=2"]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: lib, version: "3"}
      prefix: [lib-1-0, app-1-0]
      history_specs: [app]
      specs_to_add: [app]
      command: update
    output:
      final_state: [lib-3-0, app-2-0]

  - name: an installed dependant limits an update
    id: UPD07
    kind: solve
    tags: [conda-policy, update-modifiers]
    description: The only app is in the history and needs lib below 3.
    provenance: *installed_specs
    input:
      packages:
        - {name: app, version: "1", depends: ["lib <3"]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: lib, version: "3"}
      prefix: [lib-1-0, app-1-0]
      history_specs: [app]
      specs_to_add: [lib]
      command: update
    output:
      final_state: [lib-2-0, app-1-0]

  - name: update-deps reaches indirect dependencies
    id: UPD08
    kind: solve
    tags: [conda-policy, update-modifiers]
    description: Every package below the request counts as requested.
    provenance: *test_update_deps_1
    input:
      packages: *chain
      prefix: [base-1-0, lib-1-0, app-1-0]
      history_specs: [app]
      specs_to_add: [app]
      update_modifier: update_deps
    output:
      final_state: [base-2-0, lib-2-0, app-2-0]

  - name: update-deps leaves dependants and bystanders
    id: UPD09
    kind: solve_for_diff
    tags: [conda-policy, update-modifiers]
    description: app is above the request and tool is beside it.
    provenance: *update_deps
    input:
      packages: *chain
      prefix: [base-1-0, lib-1-0, app-1-0, tool-1-0]
      history_specs: [app, tool]
      specs_to_add: [lib]
      update_modifier: update_deps
    output:
      unlink_precs: [lib-1-0, base-1-0]
      link_precs: [base-2-0, lib-2-0]

  - name: update-deps keeps python in its series
    id: UPD10
    kind: solve
    tags: [conda-policy, update-modifiers]
    description: python is a dependency like any other, except that its minor version is held.
    provenance: *update_deps
    input:
      packages: &pythons
        - {name: python, version: "3.11.5"}
        - {name: python, version: "3.11.9"}
        - {name: python, version: "3.12.1"}
        - {name: app, version: "1", depends: [python]}
      prefix: [python-3.11.5-0, app-1-0]
      history_specs: [app]
      specs_to_add: [app]
      update_modifier: update_deps
    output:
      final_state: [python-3.11.9-0, app-1-0]

  - name: updating python by name may change its series
    id: UPD11
    kind: solve
    tags: [conda-policy, update-modifiers]
    description: The minor version is held only while python is not requested.
    provenance: *update_python
    input:
      packages: *pythons
      prefix: [python-3.11.5-0]
      history_specs: [python]
      specs_to_add: [python]
      command: update
    output:
      final_state: [python-3.12.1-0]

  - name: update-all moves requests and dependencies
    id: UPD12
    kind: solve
    tags: [conda-policy, update-modifiers]
    description: Each installed package has a newer version, and they all fit together.
    provenance: *test_update_all_1
    input:
      packages: *chain
      prefix: [base-1-0, lib-1-0, app-1-0, tool-1-0]
      history_specs: [app, tool]
      update_modifier: update_all
    output:
      final_state: [base-2-0, lib-2-0, app-2-0, tool-2-0]
      ordered: false

  - name: update-all needs no history
    id: UPD13
    kind: solve
    tags: [conda-policy, update-modifiers]
    description: With an empty history, every installed package is a request.
    provenance: *kept_specs
    input:
      packages: *chain
      prefix: [base-1-0, tool-1-0]
      update_modifier: update_all
    output:
      final_state: [base-2-0, tool-2-0]
      ordered: false

  - name: update-all lifts a version in the history
    id: UPD14
    kind: solve
    tags: [conda-policy, update-modifiers]
    description: Only the names of the history are kept. A pin is the way to hold a version.
    provenance: *test_update_all_1
    input:
      packages: *tool
      prefix: [tool-1-0]
      history_specs: ["tool=1"]
      update_modifier: update_all
    output:
      final_state: [tool-2-0]

  - name: update-all stops at what dependants allow
    id: UPD15
    kind: solve
    tags: [conda-policy, update-modifiers]
    description: No app accepts lib 3.
    provenance: *test_update_all_1
    input:
      packages:
        - {name: app, version: "1", depends: ["lib <2"]}
        - {name: app, version: "2", depends: ["lib <3"]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: lib, version: "3"}
      prefix: [lib-1-0, app-1-0]
      history_specs: [app]
      update_modifier: update_all
    output:
      final_state: [lib-2-0, app-2-0]

  - name: update-all takes a rebuild and its new dependency
    id: UPD16
    kind: solve_for_diff
    tags: [conda-policy, update-modifiers]
    description: >-
      A higher build number is an update too, and this one needs a package that the first build
      forgot.
    provenance: *update_flags
    input:
      packages:
        - {name: app, version: "1"}
        - {name: app, version: "1", build: "1", build_number: 1, depends: [helper]}
        - {name: helper, version: "1"}
      prefix: [app-1-0]
      history_specs: [app]
      update_modifier: update_all
    output:
      unlink_precs: [app-1-0]
      link_precs: [helper-1-0, app-1-1]

  - name: update-all takes a patch release of python
    id: UPD17
    kind: solve
    tags: [conda-policy, update-modifiers]
    description: python moves like everything else, but not to another minor version.
    provenance: *libmamba_1008
    xfail_solvers:
      libmamba: not-best:swap
    xfail_reason: Leaves python out of update-all.
    input:
      packages: *pythons
      prefix: [python-3.11.5-0, app-1-0]
      history_specs: [app, python]
      update_modifier: update_all
    output:
      final_state: [python-3.11.9-0, app-1-0]

  - name: freeze-installed settles for an older request
    id: UPD18
    kind: solve_for_diff
    tags: [conda-policy, update-modifiers]
    description: app 2 would change an installed dependency, and app 1 does not.
    provenance: *update_flags
    input:
      packages: &frozen
        - {name: app, version: "1", depends: ["lib 1"]}
        - {name: app, version: "2", depends: ["lib 2"]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: tool, version: "1", depends: [lib]}
      prefix: [lib-1-0, tool-1-0]
      history_specs: [tool]
      specs_to_add: [app]
      update_modifier: freeze_installed
    output:
      link_precs: [app-1-0]

  - name: freeze-installed does not lift the history
    id: UPD19
    kind: unsatisfiable
    tags: [conda-policy, update-modifiers]
    description: app 2 needs the lib that both the freeze and the history rule out.
    provenance: *test_freeze_deps_1
    input:
      packages: *frozen
      prefix: [lib-1-0]
      history_specs: ["lib=1"]
      specs_to_add: ["app=2"]
      update_modifier: freeze_installed
    error:
      exception: UnsatisfiableError

  - name: freeze-installed lets the requested package change
    id: UPD20
    kind: solve_for_diff
    tags: [conda-policy, update-modifiers]
    description: A package that conflicts with the request is not frozen.
    provenance: *installed_specs
    input:
      packages: *frozen
      prefix: [lib-1-0, tool-1-0]
      history_specs: [tool]
      specs_to_add: ["lib=2"]
      update_modifier: freeze_installed
    output:
      unlink_precs: [lib-1-0]
      link_precs: [lib-2-0]

  - name: an unrelated install makes an aggressive update
    id: UPD21
    kind: solve_for_diff
    tags: [conda-policy, update-modifiers]
    description: certs is on the list and tool is not.
    provenance: *test_aggressive_update_packages
    input:
      packages: &certs
        - {name: certs, version: "1"}
        - {name: certs, version: "2"}
        - {name: tool, version: "1"}
        - {name: tool, version: "2"}
        - {name: app, version: "1"}
      prefix: [certs-1-0, tool-1-0]
      history_specs: [certs, tool]
      aggressive_update_packages: [certs]
      specs_to_add: [app]
    output:
      unlink_precs: [certs-1-0]
      link_precs: [app-1-0, certs-2-0]
      ordered: false

  - name: an aggressive update installs nothing
    id: UPD22
    kind: solve
    tags: [conda-policy, update-modifiers]
    description: The list applies only to packages that are installed.
    provenance: *aggressive
    input:
      packages: *certs
      aggressive_update_packages: [certs]
      specs_to_add: [app]
    output:
      final_state: [app-1-0]

  - name: skipping the solve skips aggressive updates
    id: UPD23
    kind: solve_for_diff
    tags: [conda-policy, update-modifiers]
    description: The request is met, so certs stays although it is on the list.
    provenance: *update_flags
    input:
      packages: *certs
      prefix: [certs-1-0, app-1-0]
      history_specs: [certs, app]
      aggressive_update_packages: [certs]
      specs_to_add: [app]
      update_modifier: specs_satisfied_skip_solve
    output:
      unlink_precs: []
      link_precs: []

  - name: a request for the best record changes nothing
    id: UPD24
    kind: solve_for_diff
    tags: [conda-policy, update-modifiers]
    description: Without force-reinstall, a record that stays is neither unlinked nor linked.
    provenance: *test_force_reinstall_1
    input:
      packages: *chain
      prefix: [base-2-0, lib-2-0]
      history_specs: [lib]
      specs_to_add: [lib]
    output:
      unlink_precs: []
      link_precs: []

  - name: force-reinstall relinks the request alone
    id: UPD25
    kind: solve_for_diff
    tags: [conda-policy, update-modifiers]
    description: lib is taken out and put back, and its dependency is not.
    provenance: *test_force_reinstall_1
    input:
      packages: *chain
      prefix: [base-2-0, lib-2-0]
      history_specs: [lib]
      specs_to_add: [lib]
      force_reinstall: true
    output:
      unlink_precs: [lib-2-0]
      link_precs: [lib-2-0]

  - name: force-reinstall of an absent package installs it
    id: UPD26
    kind: solve_for_diff
    tags: [conda-policy, update-modifiers]
    description: There is nothing to unlink.
    provenance: *test_force_reinstall_2
    input:
      packages: *chain
      specs_to_add: [lib]
      force_reinstall: true
    output:
      unlink_precs: []
      link_precs: [base-2-0, lib-2-0]

  - name: a request that nothing meets is not skipped as satisfied
    id: UPD27
    kind: unsatisfiable
    tags: [core, update-modifiers]
    rule: request
    description: The name is installed, and the version is not.
    provenance: {url: "https://github.com/conda/conda-libmamba-solver/issues/605"}
    input:
      packages:
        - {name: tool, version: "24"}
      prefix: [tool-24-0]
      history_specs: [tool]
      update_modifier: specs_satisfied_skip_solve
      specs_to_add: ["tool>5000"]
    error: {}

  - name: a request with an empty history leaves its dependency alone
    id: UPD28
    kind: solve_for_diff
    tags: [conda-policy, update-modifiers]
    description: array is at its newest, and nothing asks for the patch release of python.
    provenance: {url: "https://github.com/conda/conda-rattler-solver/pull/39"}
    input:
      packages:
        - {name: python, version: "3.11.10"}
        - {name: python, version: "3.11.14"}
        - {name: array, version: "2", depends: ["python 3.11.*"]}
      prefix: [python-3.11.10-0, array-2-0]
      specs_to_add: [array]
    output:
      link_precs: []

  - name: updating python together with conda may change its series
    id: UPD29
    kind: solve
    tags: [conda-policy, update-modifiers]
    description: Both are requested, and conda has a build for the newer series.
    provenance: {url: "https://github.com/conda/conda-rattler-solver/pull/137"}
    xfail_solvers: {libmamba: other-answer}
    xfail_reason: Keeps Python in its series.
    input:
      packages:
        - {name: python, version: "3.13.1"}
        - {name: python, version: "3.14.0"}
        - {name: conda, version: "26.1", build: py313_0, depends: ["python 3.13.*"]}
        - {name: conda, version: "26.1", build: py314_0, depends: ["python 3.14.*"]}
      prefix: [python-3.13.1-0, conda-26.1-py313_0]
      history_specs: [python, conda]
      command: update
      specs_to_add: [python, conda]
    output:
      final_state: [python-3.14.0-0, conda-26.1-py314_0]
      ordered: false
