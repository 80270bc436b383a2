# What the user asked for earlier, and what is installed, limit a later solve.
format_version: 1

sources:
  - &installed_specs
    node_id: docs/source/dev-guide/deep-dives/solver-state.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solver-state.md?plain=1#L145-L164
  - &best_solution
    node_id: docs/source/dev-guide/deep-dives/solvers.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solvers.md?plain=1#L444-L466
  - &test_no_update_deps_1
    node_id: tests/core/test_solve.py::test_no_update_deps_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L2649-L2721
  - &test_explicit_conda_downgrade
    node_id: tests/core/test_solve.py::test_explicit_conda_downgrade
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L1748-L1854
  - &test_unfreeze_when_required
    node_id: tests/core/test_solve.py::test_unfreeze_when_required
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L1569-L1633
  - &kept_specs
    node_id: docs/source/dev-guide/deep-dives/solver-state.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solver-state.md?plain=1#L103-L118
  - &solver_inputs
    node_id: docs/source/dev-guide/deep-dives/solver-state.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solver-state.md?plain=1#L21-L35
  - &python_minor
    node_id: conda/core/solve.py::Solver::_add_specs
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/core/solve.py#L1039-L1068
  - &test_freeze_deps_1
    node_id: tests/core/test_solve.py::test_freeze_deps_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3137-L3295
  - &test_python2_update
    node_id: tests/core/test_solve.py::test_python2_update
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L1975-L2082

tests:
  - name: an install leaves other packages alone
    id: HIST01
    kind: solve_for_diff
    tags: [conda-policy, history]
    description: A newer tool exists, but nothing asks for it.
    provenance: *installed_specs
    input:
      packages:
        - {name: tool, version: "1"}
        - {name: tool, version: "2"}
        - {name: app, version: "1"}
      prefix: [tool-1-0]
      history_specs: [tool]
      specs_to_add: [app]
    output:
      link_precs: [app-1-0]

  - name: an installed dependency that fits is kept
    id: HIST02
    kind: solve_for_diff
    tags: [conda-policy, history]
    description: Updates are kept to a minimum, and lib 1 meets the dependency.
    provenance: *best_solution
    input:
      packages:
        - {name: app, version: "1", depends: [lib]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
      prefix: [lib-1-0]
      history_specs: [lib]
      specs_to_add: [app]
    output:
      link_precs: [app-1-0]

  - name: a bare name in the history lets a package move
    id: HIST03
    kind: solve
    tags: [core, history]
    rule: request
    description: The user never asked for a version of lib, so it gives way to the new request.
    provenance: *installed_specs
    input:
      packages: &stack
        - {name: app, version: "1", depends: ["lib 1"]}
        - {name: app, version: "2", depends: ["lib 2"]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
      prefix: [lib-1-0]
      history_specs: [lib]
      specs_to_add: ["app=2"]
    output:
      final_state: [lib-2-0, app-2-0]
      ordered: false

  - name: a version in the history steers a new package
    id: HIST04
    kind: solve
    tags: [conda-policy, history]
    description: The user asked for lib 1, so the app that fits it is taken.
    provenance: *test_no_update_deps_1
    input:
      packages: *stack
      prefix: [lib-1-0]
      history_specs: ["lib=1"]
      specs_to_add: [app]
    output:
      final_state: [lib-1-0, app-1-0]
      ordered: false

  - name: a request against the history fails
    id: HIST05
    kind: unsatisfiable
    tags: [conda-policy, history]
    description: app 2 needs lib 2, and the user has not taken back the request for lib 1.
    provenance: *test_no_update_deps_1
    input:
      packages: *stack
      prefix: [lib-1-0]
      history_specs: ["lib=1"]
      specs_to_add: ["app=2"]
    error:
      exception: UnsatisfiableError

  - name: naming a package again replaces its history
    id: HIST06
    kind: solve
    tags: [core, history]
    rule: request
    description: The new spec for lib takes the place of the old one.
    provenance: *test_no_update_deps_1
    input:
      packages: *stack
      prefix: [lib-1-0]
      history_specs: ["lib=1"]
      specs_to_add: ["app=2", lib]
    output:
      final_state: [lib-2-0, app-2-0]
      ordered: false

  - name: a package moves within its range in the history
    id: HIST07
    kind: solve
    tags: [conda-policy, history]
    description: app needs a later lib, and the history allows 2 but not 3.
    provenance: *installed_specs
    input:
      packages:
        - {name: app, version: "1", depends: ["lib >=2"]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: lib, version: "3"}
      prefix: [lib-1-0]
      history_specs: ["lib<3"]
      specs_to_add: [app]
    output:
      final_state: [lib-2-0, app-1-0]
      ordered: false

  - name: an explicit request downgrades
    id: HIST08
    kind: solve_for_diff
    tags: [core, history]
    rule: request
    description: The new request wins over the installed version and over the history.
    provenance: *test_explicit_conda_downgrade
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
      prefix: [lib-2-0]
      history_specs: ["lib>=2"]
      specs_to_add: ["lib=1"]
    output:
      unlink_precs: [lib-2-0]
      link_precs: [lib-1-0]

  - name: installed packages are downgraded to make room
    id: HIST09
    kind: solve
    tags: [conda-policy, history]
    description: >-
      legacy needs lib 1, which only the older app accepts. Neither is fixed by the history.
    provenance: *test_unfreeze_when_required
    input:
      packages:
        - {name: app, version: "1", depends: ["lib 1"]}
        - {name: app, version: "2", depends: ["lib 2"]}
        - {name: legacy, version: "1", depends: ["lib 1"]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
      prefix: [lib-2-0, app-2-0]
      history_specs: [app]
      specs_to_add: [legacy]
    output:
      final_state: [lib-1-0, app-1-0, legacy-1-0]
      ordered: false

  - name: a package in the history is not removed to make room
    id: HIST10
    kind: unsatisfiable
    tags: [conda-policy, history]
    description: Every app needs lib 2, so legacy fits only if app goes, and the user asked for app.
    provenance: *kept_specs
    input:
      packages:
        - {name: app, version: "1", depends: ["lib 2"]}
        - {name: legacy, version: "1", depends: ["lib 1"]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
      prefix: [lib-2-0, app-1-0]
      history_specs: [app]
      specs_to_add: [legacy]
    error:
      exception: UnsatisfiableError

  - name: with no history every installed package is kept
    id: HIST11
    kind: solve
    tags: [conda-policy, history]
    description: An empty history makes each installed package count as requested.
    provenance: *kept_specs
    input:
      packages:
        - {name: tool, version: "1"}
        - {name: tool, version: "2"}
        - {name: lib, version: "1"}
        - {name: app, version: "1"}
      prefix: [tool-1-0, lib-1-0]
      specs_to_add: [app]
    output:
      final_state: [tool-1-0, lib-1-0, app-1-0]
      ordered: false

  - name: history about a package that is gone is ignored
    id: HIST12
    kind: solve
    tags: [conda-policy, history]
    description: old was asked for once and is no longer installed, so it does not come back.
    provenance: *solver_inputs
    input:
      packages:
        - {name: old, version: "1"}
        - {name: tool, version: "1"}
        - {name: app, version: "1"}
      prefix: [tool-1-0]
      history_specs: [tool, old]
      specs_to_add: [app]
    output:
      final_state: [tool-1-0, app-1-0]
      ordered: false

  - name: an empty request changes nothing
    id: HIST13
    kind: solve_for_diff
    tags: [conda-policy, history]
    description: The environment meets its history already.
    provenance: *kept_specs
    input:
      packages:
        - {name: app, version: "1", depends: [lib]}
        - {name: app, version: "2", depends: [lib]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
      prefix: [lib-1-0, app-1-0]
      history_specs: [app, lib]
    output:
      unlink_precs: []
      link_precs: []

  - name: python keeps its minor version
    id: HIST14
    kind: solve
    tags: [conda-policy, history]
    description: >-
      Unless python is requested, it stays in its series, so the older build of ext is taken.
    provenance: *python_minor
    input:
      packages: &pythons
        - {name: python, version: "3.11.5"}
        - {name: python, version: "3.12.1"}
        - {name: ext, version: "1", build: py311, depends: ["python 3.11.*"]}
        - {name: ext, version: "2", build: py312, depends: ["python 3.12.*"]}
      prefix: [python-3.11.5-0]
      history_specs: [python]
      specs_to_add: [ext]
    output:
      final_state: [python-3.11.5-0, ext-1-py311]
      ordered: false

  - name: a package cannot move python to another minor version
    id: HIST15
    kind: unsatisfiable
    tags: [conda-policy, history]
    description: ext 2 needs Python 3.12, and the request does not mention python.
    provenance: *test_freeze_deps_1
    input:
      packages: *pythons
      prefix: [python-3.11.5-0]
      history_specs: [python]
      specs_to_add: ["ext=2"]
    error:
      exception: UnsatisfiableError

  - name: a request for python rebuilds its packages
    id: HIST16
    kind: solve_for_diff
    tags: [conda-policy, history]
    description: ext is in the history, so it follows to the build for the new interpreter.
    provenance: *test_python2_update
    input:
      packages: *pythons
      prefix: [python-3.11.5-0, ext-1-py311]
      history_specs: ["python=3.11", ext]
      specs_to_add: ["python=3.12"]
    output:
      unlink_precs: [ext-1-py311, python-3.11.5-0]
      link_precs: [python-3.12.1-0, ext-2-py312]
      ordered: false

  - name: python may take a patch release
    id: HIST17
    kind: solve
    tags: [conda-policy, history]
    description: Only the minor version is held, so a dependency can ask for a later patch.
    provenance: *python_minor
    input:
      packages:
        - {name: python, version: "3.11.5"}
        - {name: python, version: "3.11.9"}
        - {name: python, version: "3.12.1"}
        - {name: ext, version: "1", depends: ["python >=3.11.8"]}
      prefix: [python-3.11.5-0]
      history_specs: [python]
      specs_to_add: [ext]
    output:
      final_state: [python-3.11.9-0, ext-1-0]
      ordered: false

  - name: conda stays although the history lacks it
    id: HIST18
    kind: unsatisfiable
    tags: [conda-policy, history]
    description: >-
      conda is on the list of packages that are always kept, so a request that excludes it fails.
    provenance: *kept_specs
    xfail_solvers: {libmamba: solved, rattler: solved}
    xfail_reason: Removes conda to make room.
    input:
      packages:
        - {name: conda, version: "25.1", depends: ["lib 2"]}
        - {name: legacy, version: "1", depends: ["lib 1"]}
        - {name: tool, version: "1"}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
      prefix: [lib-2-0, conda-25.1-0, tool-1-0]
      history_specs: [tool]
      specs_to_add: [legacy]
    error:
      exception: UnsatisfiableError
