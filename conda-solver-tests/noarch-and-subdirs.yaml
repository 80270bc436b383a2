# Records for one platform against records for all, and which subdirs a solve sees.
format_version: 1

sources:
  - &test_arch_preferred_over_noarch_when_otherwise_equal
    node_id: conda/testing/solver_helpers.py::SolverTests::test_arch_preferred_over_noarch_when_otherwise_equal
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L1254-L1266
  - &best_solution
    node_id: docs/source/dev-guide/deep-dives/solvers.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solvers.md?plain=1#L444-L466
  - &test_noarch_preferred_over_arch_when_version_greater
    node_id: conda/testing/solver_helpers.py::SolverTests::test_noarch_preferred_over_arch_when_version_greater
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L1268-L1282
  - &test_noarch_preferred_over_arch_when_version_greater_dep
    node_id: conda/testing/solver_helpers.py::SolverTests::test_noarch_preferred_over_arch_when_version_greater_dep
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L1284-L1302
  - &test_noarch_preferred_over_arch_when_build_greater
    node_id: conda/testing/solver_helpers.py::SolverTests::test_noarch_preferred_over_arch_when_build_greater
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L1304-L1318
  - &test_noarch_preferred_over_arch_when_build_greater_dep
    node_id: conda/testing/solver_helpers.py::SolverTests::test_noarch_preferred_over_arch_when_build_greater_dep
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L1320-L1338
  - &noarch
    node_id: docs/source/user-guide/concepts/packages.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/concepts/packages.rst?plain=1#L263-L283
  - &test_nonexistent
    node_id: conda/testing/solver_helpers.py::SolverTests::test_nonexistent
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L601-L605
  - &match_spec
    node_id: conda/models/match_spec.py::MatchSpec
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/models/match_spec.py#L193-L282
  - &relink_noarch
    node_id: conda/core/solve.py::diff_for_unlink_link_precs
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/core/solve.py#L1526-L1540

tests:
  - name: a platform build beats an equal noarch build
    id: ARCH01
    kind: solve
    tags: [conda-policy, noarch-and-subdirs]
    description: The subdir breaks a tie of version and build number.
    provenance: *test_arch_preferred_over_noarch_when_otherwise_equal
    input:
      packages:
        - {name: lib, version: "1", noarch: generic}
        - {name: lib, version: "1"}
      specs_to_add: [lib]
    output:
      final_state: [inline/linux-64::lib-1-0]

  - name: the subdir outranks the timestamp
    id: ARCH02
    kind: solve
    tags: [conda-policy, noarch-and-subdirs]
    description: Platform builds are chosen in an earlier step than recent ones.
    provenance: *best_solution
    xfail_solvers: {libmamba: other-answer, rattler: other-answer}
    xfail_reason: >-
      Breaks the tie by the timestamp, where classic prefers the platform. Both answers are valid.
    input:
      packages:
        - {name: lib, version: "1", build: native, timestamp: 1600000000000}
        - {name: lib, version: "1", build: pure, noarch: generic, timestamp: 1700000000000}
      specs_to_add: [lib]
    output:
      final_state: [inline/linux-64::lib-1-native]

  - name: a newer noarch version beats a platform build
    id: ARCH03
    kind: solve
    tags: [core, noarch-and-subdirs]
    rule: newest
    description: The version counts before the subdir.
    provenance: *test_noarch_preferred_over_arch_when_version_greater
    input:
      packages: &newer
        - {name: lib, version: "1"}
        - {name: lib, version: "2", noarch: generic}
        - {name: app, version: "1", depends: [lib]}
      specs_to_add: [lib]
    output:
      final_state: [inline/noarch::lib-2-0]

  - name: a newer noarch version wins as a dependency
    id: ARCH04
    kind: solve
    tags: [core, noarch-and-subdirs]
    rule: swap
    description: Dependencies are ranked in a later step than requests, by the same rule.
    provenance: *test_noarch_preferred_over_arch_when_version_greater_dep
    input:
      packages: *newer
      specs_to_add: [app]
    output:
      final_state: [inline/noarch::lib-2-0, app-1-0]

  - name: a higher noarch build number beats a platform build
    id: ARCH05
    kind: solve
    tags: [conda-policy, noarch-and-subdirs]
    description: The build number counts before the subdir.
    provenance: *test_noarch_preferred_over_arch_when_build_greater
    input:
      packages: &rebuilt
        - {name: lib, version: "1"}
        - {name: lib, version: "1", build: "1", build_number: 1, noarch: generic}
        - {name: app, version: "1", depends: [lib]}
      specs_to_add: [lib]
    output:
      final_state: [inline/noarch::lib-1-1]

  - name: a higher noarch build number wins as a dependency
    id: ARCH06
    kind: solve
    tags: [conda-policy, noarch-and-subdirs]
    description: The build number of a dependency also counts before its subdir.
    provenance: *test_noarch_preferred_over_arch_when_build_greater_dep
    input:
      packages: *rebuilt
      specs_to_add: [app]
    output:
      final_state: [inline/noarch::lib-1-1, app-1-0]

  - name: a noarch package gets the dependencies of the target platform
    id: ARCH07
    kind: solve
    tags: [core, noarch-and-subdirs]
    rule: dependency
    description: The solve is for macOS, so the newer Linux record is out of sight.
    provenance: *noarch
    input:
      packages: &platforms
        - {name: script, version: "1", noarch: generic, depends: [shell]}
        - {name: shell, version: "1", subdir: osx-arm64}
        - {name: shell, version: "2", subdir: linux-64}
      subdirs: [osx-arm64, noarch]
      specs_to_add: [script]
    output:
      final_state: [inline/osx-arm64::shell-1-0, inline/noarch::script-1-0]

  - name: a package of another platform is not found
    id: ARCH08
    kind: unsatisfiable
    tags: [core, noarch-and-subdirs]
    rule: request
    description: The channel has shell, but not for Windows.
    provenance: *test_nonexistent
    input:
      packages: *platforms
      subdirs: [win-64, noarch]
      specs_to_add: [shell]
    error:
      exception: [PackagesNotFoundError, ResolvePackageNotFound, UnsatisfiableError]

  - name: a request can name its subdir
    id: ARCH09
    kind: solve
    tags: [core, noarch-and-subdirs]
    cites: [CEP29-subdir]
    description: >-
      The subdir is a field of the spec, so the better record in the other one does not match.
    provenance: *match_spec
    xfail_solvers:
      libmamba: invalid:request
      rattler: invalid:request
      micromamba: invalid:request
      mamba: invalid:request
      pixi: invalid:request
      py-rattler: invalid:request
    xfail_reason: Ignores the subdir of a request.
    input:
      packages:
        - {name: lib, version: "1", noarch: generic}
        - {name: lib, version: "2"}
      specs_to_add: ["lib[subdir=noarch]"]
    output:
      final_state: [inline/noarch::lib-1-0]

  - name: a new minor python relinks noarch python packages
    id: ARCH10
    kind: solve_for_diff
    tags: [conda-policy, noarch-and-subdirs]
    description: >-
      pure lives in a folder that is named after the minor version. data does not, so it stays.
    provenance: *relink_noarch
    input:
      packages: &pythons
        - {name: python, version: "3.11.5"}
        - {name: python, version: "3.11.9"}
        - {name: python, version: "3.12.1"}
        - {name: pure, version: "1", noarch: python, depends: [python]}
        - {name: data, version: "1", noarch: generic}
      prefix: [python-3.11.5-0, pure-1-0, data-1-0]
      history_specs: [python, pure, data]
      specs_to_add: ["python=3.12"]
    output:
      unlink_precs: [pure-1-0, python-3.11.5-0]
      link_precs: [python-3.12.1-0, pure-1-0]

  - name: a patch release of python relinks nothing else
    id: ARCH11
    kind: solve_for_diff
    tags: [conda-policy, noarch-and-subdirs]
    description: site-packages stays where it is.
    provenance: *relink_noarch
    input:
      packages: *pythons
      prefix: [python-3.11.5-0, pure-1-0]
      history_specs: [python, pure]
      specs_to_add: ["python=3.11.9"]
    output:
      unlink_precs: [python-3.11.5-0]
      link_precs: [python-3.11.9-0]

  - name: an update can move a package to noarch
    id: ARCH12
    kind: solve_for_diff
    tags: [conda-policy, noarch-and-subdirs]
    description: The record in the other subdir replaces the installed one, and does not join it.
    provenance: *test_noarch_preferred_over_arch_when_version_greater
    input:
      packages: *newer
      prefix: [lib-1-0]
      history_specs: [lib]
      specs_to_add: [lib]
    output:
      unlink_precs: [inline/linux-64::lib-1-0]
      link_precs: [inline/noarch::lib-2-0]

  - name: a request for a subdir that lacks the package is refused
    id: ARCH13
    kind: unsatisfiable
    tags: [core, noarch-and-subdirs]
    cites: [CEP29-subdir]
    description: The platform has the package, and the request is for noarch.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/2041"}
    xfail_solvers:
      rattler: invalid:request
      pixi: invalid:request
      py-rattler: invalid:request
    xfail_reason: Ignores the subdir of a request.
    input:
      packages:
        - {name: vcs, version: "2"}
        - {name: other, version: "1", noarch: generic}
      specs_to_add: ["inline/noarch::vcs"]
    error: {}

  - name: a version that only noarch has is found
    id: ARCH14
    kind: solve
    tags: [core, noarch-and-subdirs]
    rule: request
    description: The platform's index has the name too, with older versions alone.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/772"}
    input:
      packages:
        - {name: tls, version: "19.1"}
        - {name: tls, version: "20.0", noarch: generic, format: conda}
      specs_to_add: ["tls=20.0"]
    output:
      final_state: [tls-20.0-0]
