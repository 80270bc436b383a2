# no-deps and only-deps: which part of a solution reaches the environment.
format_version: 1

sources:
  - &test_no_deps_1
    node_id: tests/core/test_solve.py::test_no_deps_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L971-L1034
  - &no_deps
    node_id: conda/core/solve.py::Solver::_post_sat_handling
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/core/solve.py#L1238-L1268
  - &deps_flags
    node_id: conda/cli/helpers.py
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/cli/helpers.py#L380-L396
  - &test_only_deps_1
    node_id: tests/core/test_solve.py::test_only_deps_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L1037-L1058
  - &only_deps
    node_id: conda/core/solve.py::Solver::_post_sat_handling
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/core/solve.py#L1272-L1306
  - &test_only_deps_2
    node_id: tests/core/test_solve.py::test_only_deps_2
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L1061-L1142
  - &test_update_deps_1
    node_id: tests/core/test_solve.py::test_update_deps_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L2085-L2197

tests:
  - name: no-deps installs the request alone
    id: MOD01
    kind: solve
    tags: [conda-policy, dependency-modifiers]
    description: The environment is left without lib on purpose.
    provenance: *test_no_deps_1
    input:
      packages: &stack
        - {name: app, version: "1", depends: ["lib 1"]}
        - {name: app, version: "2", depends: ["lib 2"]}
        - {name: lib, version: "1", depends: [base]}
        - {name: lib, version: "2", depends: [base]}
        - {name: base, version: "1"}
      specs_to_add: [app]
      deps_modifier: no_deps
    output:
      final_state: [app-2-0]

  - name: no-deps keeps a dependency that is requested too
    id: MOD02
    kind: solve
    tags: [conda-policy, dependency-modifiers]
    description: Both requests are installed, and base is not.
    provenance: *no_deps
    input:
      packages: *stack
      specs_to_add: [app, lib]
      deps_modifier: no_deps
    output:
      final_state: [lib-2-0, app-2-0]

  - name: no-deps updates a package past its installed dependency
    id: MOD03
    kind: solve_for_diff
    tags: [conda-policy, dependency-modifiers]
    description: app 2 needs lib 2, but dependencies are not to be changed.
    provenance: *deps_flags
    input:
      packages: *stack
      prefix: [base-1-0, lib-1-0, app-1-0]
      history_specs: [app]
      specs_to_add: ["app=2"]
      deps_modifier: no_deps
    output:
      unlink_precs: [app-1-0]
      link_precs: [app-2-0]

  - name: no-deps removes the request alone
    id: MOD04
    kind: solve_for_diff
    tags: [conda-policy, dependency-modifiers]
    description: Neither the dependant nor the dependency of lib goes with it.
    provenance: *no_deps
    xfail_solvers:
      libmamba: invalid:removal
      rattler: invalid:removal
    xfail_reason: Reports success and removes nothing.
    input:
      packages: *stack
      prefix: [base-1-0, lib-1-0, app-1-0]
      history_specs: [app]
      specs_to_remove: [lib]
      deps_modifier: no_deps
    output:
      unlink_precs: [lib-1-0]

  - name: only-deps installs all but the request
    id: MOD05
    kind: solve
    tags: [conda-policy, dependency-modifiers]
    description: The dependencies are those of the best app, to any depth.
    provenance: *test_only_deps_1
    input:
      packages: *stack
      specs_to_add: [app]
      deps_modifier: only_deps
    output:
      final_state: [base-1-0, lib-2-0]

  - name: only-deps keeps a request that another request needs
    id: MOD06
    kind: solve
    tags: [conda-policy, dependency-modifiers]
    description: lib is named to choose its version, and it is a dependency of app.
    provenance: *only_deps
    xfail_solvers:
      micromamba: invalid:request
      mamba: invalid:request
    xfail_reason: Leaves out every requested package, even one that another needs.
    input:
      packages: *stack
      specs_to_add: [app, "lib=1"]
      deps_modifier: only_deps
    output:
      final_state: [base-1-0, lib-1-0]

  - name: only-deps leaves an installed request in place
    id: MOD07
    kind: solve_for_diff
    tags: [conda-policy, dependency-modifiers]
    description: app is not taken out for being requested, and what it needs is there.
    provenance: *only_deps
    input:
      packages: *stack
      prefix: [base-1-0, lib-2-0, app-2-0]
      history_specs: [app]
      specs_to_add: [app]
      deps_modifier: only_deps
    output:
      unlink_precs: []
      link_precs: []

  - name: only-deps respects the history
    id: MOD08
    kind: unsatisfiable
    tags: [conda-policy, dependency-modifiers]
    description: The dependencies of app 2 contradict the earlier request for lib 1.
    provenance: *test_only_deps_2
    input:
      packages: *stack
      prefix: [base-1-0, lib-1-0]
      history_specs: ["lib=1"]
      specs_to_add: ["app=2"]
      deps_modifier: only_deps
    error:
      exception: UnsatisfiableError

  - name: only-deps moves a package that is named again
    id: MOD09
    kind: solve
    tags: [conda-policy, dependency-modifiers]
    description: The new spec for lib replaces the one in the history.
    provenance: *test_only_deps_2
    xfail_solvers:
      micromamba: invalid:request
      mamba: invalid:request
    xfail_reason: Leaves out every requested package, even one that another needs.
    input:
      packages: *stack
      prefix: [base-1-0, lib-1-0]
      history_specs: ["lib=1"]
      specs_to_add: ["app=2", lib]
      deps_modifier: only_deps
    output:
      final_state: [base-1-0, lib-2-0]

  - name: only-deps combines with update-deps
    id: MOD10
    kind: solve
    tags: [conda-policy, dependency-modifiers]
    description: lib is updated although the installed one would do, and app stays out.
    provenance: *test_update_deps_1
    input:
      packages:
        - {name: app, version: "1", depends: [lib]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
      prefix: [lib-1-0]
      history_specs: [lib]
      specs_to_add: [app]
      deps_modifier: only_deps
      update_modifier: update_deps
    output:
      final_state: [lib-2-0]

  - name: no-deps keeps a requested python before its noarch packages
    id: MOD11
    kind: solve
    tags: [conda-policy, dependency-modifiers]
    description: lib is left out, and python is both a dependency and a request.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/282"}
    input:
      packages:
        - {name: python, version: "3.8.2"}
        - {name: lib, version: "1"}
        - {name: attrs, version: "19", depends: [python, lib], noarch: python}
      deps_modifier: no_deps
      specs_to_add: [attrs, python]
    output:
      final_state: [python-3.8.2-0, attrs-19-0]
