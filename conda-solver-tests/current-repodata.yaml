# current_repodata.json, the short index. A record with "current: false" is only in the full one.
# Retrying with the full index is the job of conda's command line, not of a backend.
format_version: 1

sources:
  - &test_current_repodata_usage
    node_id: tests/core/test_solve.py::test_current_repodata_usage
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3369-L3395
  - &test_current_repodata_fallback
    node_id: tests/core/test_solve.py::test_current_repodata_fallback
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3398-L3415
  - &repodata_fns
    node_id: conda/base/context.py
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/base/context.py#L1998-L2006

tests:
  - name: the short index gives its newest record
    id: CUR01
    kind: solve
    tags: [conda-policy, current-repodata]
    cites: [CEP36-variants]
    description: Of the two files of that record, the .conda file is taken.
    provenance: *test_current_repodata_usage
    input:
      packages: &index
        - {name: lib, version: "1", current: false}
        - {name: lib, version: "2"}
        - {name: lib, version: "2", format: conda}
        - {name: legacy, version: "1", depends: ["lib 1"]}
      repodata_fn: current_repodata.json
      specs_to_add: [lib]
    output:
      final_state: [lib-2-0.conda]

  - name: the short index lacks an old version
    id: CUR02
    kind: unsatisfiable
    tags: [conda-policy, current-repodata]
    description: This refusal is what makes conda try the full index.
    provenance: *test_current_repodata_fallback
    input:
      packages: *index
      repodata_fn: current_repodata.json
      specs_to_add: ["lib=1"]
    error:
      exception: [PackagesNotFoundError, ResolvePackageNotFound]

  - name: the full index has the old version
    id: CUR03
    kind: solve
    tags: [conda-policy, current-repodata]
    description: The short index is on offer too, and must not be read in its place.
    provenance: *test_current_repodata_fallback
    input:
      packages: *index
      repodata_fn: repodata.json
      specs_to_add: ["lib=1"]
    output:
      final_state: [lib-1-0]

  - name: the short index lacks an old dependency
    id: CUR04
    kind: unsatisfiable
    tags: [conda-policy, current-repodata]
    description: legacy is listed, but the lib that it needs is not.
    provenance: *repodata_fns
    input:
      packages: *index
      repodata_fn: current_repodata.json
      specs_to_add: [legacy]
    error: {}

  - name: an installed record makes up for the short index
    id: CUR05
    kind: solve_for_diff
    tags: [conda-policy, current-repodata]
    description: The old lib is known from the prefix.
    provenance: *repodata_fns
    input:
      packages: *index
      repodata_fn: current_repodata.json
      prefix: [lib-1-0]
      history_specs: [lib]
      specs_to_add: [legacy]
    output:
      link_precs: [legacy-1-0]
