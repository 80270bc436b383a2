# The rules for the package conda. With set_sys_prefix, the environment is the one that conda runs
# from.
format_version: 1

sources:
  - &test_auto_update_conda
    node_id: tests/core/test_solve.py::test_auto_update_conda
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L1636-L1745
  - &test_explicit_conda_downgrade
    node_id: tests/core/test_solve.py::test_explicit_conda_downgrade
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L1748-L1854
  - &test_conda_downgrade
    node_id: tests/core/test_solve.py::test_conda_downgrade
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L1340-L1566

tests:
  - name: conda updates itself in its own environment
    id: SELF01
    kind: solve_for_diff
    tags: [conda-policy, conda-itself]
    description: With auto_update_conda, any install brings the newest conda along.
    provenance: *test_auto_update_conda
    input:
      packages: &condas
        - {name: conda, version: "25.1"}
        - {name: conda, version: "25.3"}
        - {name: conda, version: "25.5"}
        - {name: app, version: "1"}
      prefix: [conda-25.3-0]
      history_specs: [conda]
      set_sys_prefix: true
      auto_update_conda: true
      specs_to_add: [app]
    output:
      unlink_precs: [conda-25.3-0]
      link_precs: [app-1-0, conda-25.5-0]
      ordered: false

  - name: conda stays when its updates are off
    id: SELF02
    kind: solve_for_diff
    tags: [conda-policy, conda-itself]
    description: Without auto_update_conda, it is an installed package like any other.
    provenance: *test_auto_update_conda
    input:
      packages: *condas
      prefix: [conda-25.3-0]
      history_specs: [conda]
      set_sys_prefix: true
      auto_update_conda: false
      specs_to_add: [app]
    output:
      link_precs: [app-1-0]

  - name: conda stays in another environment
    id: SELF03
    kind: solve_for_diff
    tags: [conda-policy, conda-itself]
    description: The setting is about the conda that is running, and this is another one.
    provenance: *test_auto_update_conda
    input:
      packages: *condas
      prefix: [conda-25.3-0]
      history_specs: [conda]
      auto_update_conda: true
      specs_to_add: [app]
    output:
      link_precs: [app-1-0]

  - name: a request for an older conda beats the automatic update
    id: SELF04
    kind: solve
    tags: [conda-policy, conda-itself]
    description: >-
      The user names the version, so neither the update nor the ban on downgrades applies.
    provenance: *test_explicit_conda_downgrade
    input:
      packages: *condas
      prefix: [conda-25.3-0]
      history_specs: [conda]
      set_sys_prefix: true
      auto_update_conda: true
      specs_to_add: ["conda=25.1"]
    output:
      final_state: [conda-25.1-0]

  - name: another package cannot downgrade the running conda
    id: SELF05
    kind: unsatisfiable
    tags: [conda-policy, conda-itself]
    description: The only addon needs an older conda, and the request does not name conda.
    provenance: *test_conda_downgrade
    xfail_solvers: {libmamba: solved, rattler: solved}
    xfail_reason: Downgrades the running conda.
    input:
      packages: &addon
        - {name: conda, version: "25.1"}
        - {name: conda, version: "25.3"}
        - {name: addon, version: "1", depends: ["conda <25.3"]}
      prefix: [conda-25.3-0]
      history_specs: [conda]
      set_sys_prefix: true
      auto_update_conda: false
      specs_to_add: [addon]
    error:
      exception: UnsatisfiableError

  - name: another package can downgrade any other conda
    id: SELF06
    kind: solve
    tags: [conda-policy, conda-itself]
    description: Only the conda that is running is protected.
    provenance: *test_conda_downgrade
    input:
      packages: *addon
      prefix: [conda-25.3-0]
      history_specs: [conda]
      specs_to_add: [addon]
    output:
      final_state: [conda-25.1-0, addon-1-0]
