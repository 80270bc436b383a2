# .conda files against .tar.bz2 files. Repodata lists them in separate sections.
format_version: 1

sources:
  - &conda_format
    node_id: docs/source/user-guide/concepts/packages.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/concepts/packages.rst?plain=1#L28-L47
  - &only_tar_bz2
    node_id: conda/base/context.py
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/base/context.py#L2012-L2018
  - &installed_specs
    node_id: docs/source/dev-guide/deep-dives/solver-state.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solver-state.md?plain=1#L145-L164

tests:
  - name: the conda format wins between twins
    id: FMT01
    kind: solve
    tags: [conda-policy, package-formats]
    description: One record is offered in both formats.
    provenance: *conda_format
    input:
      packages: &twins
        - {name: lib, version: "1", format: tar.bz2}
        - {name: lib, version: "1", format: conda}
      specs_to_add: [lib]
    output:
      final_state: [lib-1-0.conda]

  - name: the version outranks the format
    id: FMT02
    kind: solve
    tags: [core, package-formats]
    rule: newest
    cites: [CEP36-formats]
    description: The format decides only between files of one record.
    provenance: *conda_format
    input:
      packages:
        - {name: lib, version: "1", format: conda}
        - {name: lib, version: "2", format: tar.bz2}
      specs_to_add: [lib]
    output:
      final_state: [lib-2-0.tar.bz2]

  - name: dependencies cross between the formats
    id: FMT03
    kind: solve
    tags: [core, package-formats]
    rule: dependency
    cites: [CEP36-formats]
    description: Both sections of the repodata make up one index.
    provenance: *conda_format
    input:
      packages:
        - {name: app, version: "1", format: conda, depends: [lib]}
        - {name: lib, version: "1", format: tar.bz2, depends: [base]}
        - {name: base, version: "1", format: conda}
      specs_to_add: [app]
    output:
      final_state: [base-1-0.conda, lib-1-0.tar.bz2, app-1-0.conda]

  - name: a setting selects the tarball twin
    id: FMT04
    kind: solve
    tags: [conda-policy, package-formats]
    description: With use_only_tar_bz2, the .conda file does not shadow the other.
    provenance: *only_tar_bz2
    input:
      packages: *twins
      use_only_tar_bz2: true
      specs_to_add: [lib]
    output:
      final_state: [lib-1-0.tar.bz2]

  - name: a setting hides versions that have no tarball
    id: FMT05
    kind: solve
    tags: [conda-policy, package-formats]
    description: lib 2 exists only as a .conda file.
    provenance: *only_tar_bz2
    input:
      packages:
        - {name: lib, version: "1", format: tar.bz2}
        - {name: lib, version: "2", format: conda}
      use_only_tar_bz2: true
      specs_to_add: [lib]
    output:
      final_state: [lib-1-0.tar.bz2]

  - name: an installed tarball is not swapped for its twin
    id: FMT06
    kind: solve_for_diff
    tags: [conda-policy, package-formats]
    description: >-
      The channel has gained a .conda file of the installed record, which is no reason to link it
      again.
    provenance: *installed_specs
    input:
      packages:
        - {name: lib, version: "1", format: tar.bz2}
        - {name: lib, version: "1", format: conda}
        - {name: app, version: "1", depends: [lib]}
      prefix: [lib-1-0.tar.bz2]
      history_specs: [lib]
      specs_to_add: [app]
    output:
      link_precs: [app-1-0]

  - name: a conda file hides its twin even if only the twin can be installed
    id: FMT07
    kind: unsatisfiable
    tags: [conda-policy, package-formats]
    description: The conda file needs a lib that no channel has.
    provenance: *conda_format
    input:
      packages:
        - {name: app, version: "1"}
        - {name: app, version: "1", depends: ["lib >=2"], format: conda}
        - {name: lib, version: "1"}
      specs_to_add: [app]
    error: {}
