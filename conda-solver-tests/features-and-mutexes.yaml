# Variants of a package: mutex metapackages, track_features as a penalty, and the older "features"
# field, which only classic implements.
format_version: 1

sources:
  - &track_features
    node_id: docs/source/user-guide/concepts/packages.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/concepts/packages.rst?plain=1#L233-L252
  - &mutexes
    node_id: docs/source/user-guide/concepts/packages.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/concepts/packages.rst?plain=1#L149-L228
  - &best_solution
    node_id: docs/source/dev-guide/deep-dives/solvers.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solvers.md?plain=1#L444-L466
  - &test_iopro_mkl
    node_id: conda/testing/solver_helpers.py::SolverTests::test_iopro_mkl
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L244-L259
  - &test_scipy_mkl
    node_id: conda/testing/solver_helpers.py::SolverTests::test_scipy_mkl
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L293-L308
  - &test_no_features
    node_id: conda/testing/solver_helpers.py::SolverTests::test_no_features
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L876-L967
  - &test_accelerate
    node_id: conda/testing/solver_helpers.py::SolverTests::test_accelerate
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L287-L291
  - &test_mkl
    node_id: conda/testing/solver_helpers.py::SolverTests::test_mkl
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L281-L285
  - &test_iopro_nomkl
    node_id: conda/testing/solver_helpers.py::SolverTests::test_iopro_nomkl
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L261-L279
  - &test_pseudo_boolean
    node_id: conda/testing/solver_helpers.py::SolverTests::test_pseudo_boolean
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L316-L349
  - &test_install_package_with_feature
    node_id: conda/testing/solver_helpers.py::SolverTests::test_install_package_with_feature
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L801-L817
  - &test_surplus_features_1
    node_id: conda/testing/solver_helpers.py::SolverTests::test_surplus_features_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L1124-L1149
  - &test_surplus_features_2
    node_id: conda/testing/solver_helpers.py::SolverTests::test_surplus_features_2
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L1151-L1178
  - &test_unintentional_feature_downgrade
    node_id: conda/testing/solver_helpers.py::SolverTests::test_unintentional_feature_downgrade
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L819-L842
  - &test_prune_1
    node_id: tests/core/test_solve.py::test_prune_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L480-L557
  - &test_features_solve_1
    node_id: tests/core/test_solve.py::test_features_solve_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3070-L3134
  - &cep_34
    node_id: cep-0034.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0034.md?plain=1#L52-L59

tests:
  - name: a tracked feature makes a variant the second choice
    id: FEAT01
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: The number of tracked features counts before the build number.
    provenance: *track_features
    input:
      packages: &blas
        - {name: blas, version: "1", build: open}
        - {name: blas, version: "1", build: vendor, build_number: 1, track_features: blas_vendor}
        - {name: array, version: "1", build: open_0, depends: ["blas * open"]}
        - {name: array, version: "1", build: vendor_0, depends: ["blas * vendor"]}
        - {name: stats, version: "1", build: open_0, depends: ["blas * open", array]}
        - {name: stats, version: "1", build: vendor_0, depends: ["blas * vendor", array]}
        - {name: turbo, version: "1", depends: ["blas * vendor"]}
      specs_to_add: [blas]
    output:
      final_state: [blas-1-open]

  - name: the penalty of a mutex passes to its dependants
    id: FEAT02
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: The builds of array are equal, but one needs the variant that tracks a feature.
    provenance: *track_features
    input:
      packages: *blas
      specs_to_add: [array]
    output:
      final_state: [blas-1-open, array-1-open_0]

  - name: a requested mutex selects every variant
    id: FEAT03
    kind: solve
    tags: [core, features-and-mutexes]
    rule: dependency
    description: Both packages have to agree with the one blas.
    provenance: *mutexes
    input:
      packages: *blas
      specs_to_add: [stats, "blas=*=vendor"]
    output:
      final_state: [blas-1-vendor, array-1-vendor_0, stats-1-vendor_0]

  - name: a dependency on a mutex selects a variant
    id: FEAT04
    kind: solve
    tags: [core, features-and-mutexes]
    rule: dependency
    description: turbo exists for one blas only, so array follows it.
    provenance: *mutexes
    input:
      packages: *blas
      specs_to_add: [array, turbo]
    output:
      final_state: [blas-1-vendor, array-1-vendor_0, turbo-1-0]
      ordered: false

  - name: two variants of a mutex exclude each other
    id: FEAT05
    kind: unsatisfiable
    tags: [core, features-and-mutexes]
    rule: dependency
    description: An environment holds one blas, and the requests need different ones.
    provenance: *mutexes
    input:
      packages: *blas
      specs_to_add: ["array=*=open_0", turbo]
    error:
      exception: UnsatisfiableError

  - name: switching a mutex switches the installed variants
    id: FEAT06
    kind: solve_for_diff
    tags: [conda-policy, features-and-mutexes]
    description: array was requested by name only, so it can take its other build.
    provenance: *mutexes
    input:
      packages: *blas
      prefix: [blas-1-open, array-1-open_0]
      history_specs: [array]
      specs_to_add: ["blas=*=vendor"]
    output:
      unlink_precs: [array-1-open_0, blas-1-open]
      link_precs: [blas-1-vendor, array-1-vendor_0]

  - name: a variant in the history holds for later installs
    id: FEAT07
    kind: solve_for_diff
    tags: [conda-policy, features-and-mutexes]
    description: The user chose the second variant once, so stats comes in that one.
    provenance: *mutexes
    input:
      packages: *blas
      prefix: [blas-1-vendor, array-1-vendor_0]
      history_specs: [array, "blas=*=vendor"]
      specs_to_add: [stats]
    output:
      link_precs: [stats-1-vendor_0]

  - name: fewer tracked features win
    id: FEAT08
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: Every variant has a penalty, and the smaller one is preferred.
    provenance: *track_features
    xfail_solvers: {rattler: other-answer}
    xfail_reason: Asks only whether a record tracks a feature, not how many.
    input:
      packages:
        - {name: mpi, version: "1", build: second, track_features: [mpi_a]}
        - {name: mpi, version: "1", build: third, build_number: 1, track_features: [mpi_b, mpi_c]}
      specs_to_add: [mpi]
    output:
      final_state: [mpi-1-second]

  - name: a tracked feature outranks the version of a dependency
    id: FEAT09
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: Features are minimised before dependencies are ranked.
    provenance: *best_solution
    input:
      packages:
        - {name: app, version: "1", depends: [runtime]}
        - {name: runtime, version: "1"}
        - {name: runtime, version: "2", track_features: experimental}
      specs_to_add: [app]
    output:
      final_state: [runtime-1-0, app-1-0]

  - name: a feature build is not taken unasked
    id: FEAT10
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: Nothing tracks fast, and its build of array would bring in a package that does.
    provenance: *test_iopro_mkl
    input:
      packages: &legacy
        - {name: fast, version: "1", track_features: fast}
        - {name: array, version: "1", build: plain}
        - {name: array, version: "1", build: fast, features: fast, depends: [fast]}
        - {name: stats, version: "1", build: plain, depends: [array]}
        - {name: stats, version: "1", build: fast, features: fast, depends: [array, fast]}
        - {name: turbo, version: "1", depends: [fast, array]}
      specs_to_add: [stats]
    output:
      final_state: [array-1-plain, stats-1-plain]

  - name: a tracked feature selects its builds
    id: FEAT11
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: The setting turns the feature on for the request and for its dependency.
    provenance: *test_scipy_mkl
    xfail_solvers: {libmamba: other-answer, rattler: other-answer}
    xfail_reason: By design, it does not implement the features field.
    input:
      packages: *legacy
      track_features: [fast]
      specs_to_add: [stats]
    output:
      includes: ["array 1 fast", "stats 1 fast"]

  - name: a requested package turns its feature on
    id: FEAT12
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: fast tracks the feature, so array comes in the build that has it.
    provenance: *test_no_features
    xfail_solvers: {libmamba: other-answer, rattler: other-answer}
    xfail_reason: By design, it does not implement the features field.
    input:
      packages: *legacy
      specs_to_add: [array, fast]
    output:
      final_state: [fast-1-0, array-1-fast]

  - name: a dependency turns its feature on
    id: FEAT13
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: turbo brings in the package that tracks the feature, so no setting is needed.
    provenance: *test_accelerate
    xfail_solvers: {libmamba: other-answer, rattler: other-answer}
    xfail_reason: By design, it does not implement the features field.
    input:
      packages: *legacy
      specs_to_add: [turbo]
    output:
      final_state: [fast-1-0, array-1-fast, turbo-1-0]

  - name: tracking a feature does not change the package that provides it
    id: FEAT14
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: The newest provider is what a request without the setting gets too.
    provenance: *test_mkl
    input:
      packages:
        - {name: fast, version: "1", track_features: fast}
        - {name: fast, version: "2", track_features: fast}
      track_features: [fast]
      specs_to_add: [fast]
    output:
      final_state: [fast-2-0]

  - name: a feature reaches the dependencies of a plain package
    id: FEAT15
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: reader has no feature build, but the array below it has.
    provenance: *test_iopro_nomkl
    xfail_solvers: {libmamba: other-answer, rattler: other-answer}
    xfail_reason: By design, it does not implement the features field.
    input:
      packages: &versions
        - {name: fast, version: "1", track_features: fast}
        - {name: reader, version: "1", build: array1, depends: ["array 1"]}
        - {name: reader, version: "1", build: array2, depends: ["array 2"]}
        - {name: array, version: "1", build: plain}
        - {name: array, version: "1", build: fast, features: fast, depends: [fast]}
        - {name: array, version: "2", build: plain}
        - {name: array, version: "2", build: fast, features: fast, depends: [fast]}
      track_features: [fast]
      specs_to_add: [reader]
    output:
      final_state: [fast-1-0, array-2-fast, reader-1-array2]

  - name: a feature and an older version are met together
    id: FEAT16
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: The request fixes the version of array, the feature its build, and reader follows.
    provenance: *test_pseudo_boolean
    xfail_solvers: {libmamba: other-answer, rattler: other-answer}
    xfail_reason: By design, it does not implement the features field.
    input:
      packages: *versions
      track_features: [fast]
      specs_to_add: [reader, "array=1"]
    output:
      final_state: [fast-1-0, array-1-fast, reader-1-array1]

  - name: a package with only a feature build installs
    id: FEAT17
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: The feature is requested with it, and there is no other build to prefer.
    provenance: *test_install_package_with_feature
    input:
      packages:
        - {name: fast, version: "1", track_features: fast}
        - {name: array, version: "1", build: fast, features: fast}
      specs_to_add: [array, fast]
    output:
      final_state: [array-1-fast, fast-1-0]
      ordered: false

  - name: a feature does not pull in an older version
    id: FEAT18
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: Only app 1 has the feature, and the version of a request counts first.
    provenance: *test_surplus_features_1
    input:
      packages:
        - {name: fast, version: "1", track_features: fast}
        - {name: app, version: "1", features: fast}
        - {name: app, version: "2"}
      specs_to_add: [app, fast]
    output:
      final_state: [app-2-0, fast-1-0]
      ordered: false

  - name: a feature does not pull in a lower build
    id: FEAT19
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: >-
      Both builds have the feature. That the first brings one more such package is no merit.
    provenance: *test_surplus_features_2
    input:
      packages:
        - {name: fast, version: "1", track_features: fast}
        - {name: helper, version: "1", features: fast}
        - {name: app, version: "1", features: fast, depends: [helper]}
        - {name: app, version: "1", build: "1", build_number: 1, features: fast}
      specs_to_add: [app, fast]
    output:
      final_state: [app-1-1, fast-1-0]
      ordered: false

  - name: a build is not passed over for its plain dependency
    id: FEAT20
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: >-
      The later build needs helper, which lacks the feature. That is no reason to take the earlier
      one.
    provenance: *test_unintentional_feature_downgrade
    input:
      packages:
        - {name: fast, version: "1", track_features: fast}
        - {name: helper, version: "1"}
        - {name: app, version: "1", features: fast}
        - {name: app, version: "1", build: "1", build_number: 1, features: fast, depends: [helper]}
      specs_to_add: [app, fast]
    output:
      includes: ["app 1 1", helper]

  - name: removing a feature swaps its builds back
    id: FEAT21
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: >-
      turbo needs the package that tracks the feature and goes with it. array is in the history, so
      it returns in its plain build.
    provenance: *test_prune_1
    xfail_solvers:
      rattler: crash:TypeError
    xfail_reason: Crashes with a TypeError on an installed record that has features.
    input:
      packages: *legacy
      prefix: [fast-1-0, array-1-fast, turbo-1-0]
      history_specs: [array, turbo]
      specs_to_remove: ["*[track_features=fast]"]
    output:
      final_state: [array-1-plain]

  - name: a feature build in the first channel beats a newer version below
    id: FEAT22
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: The channel counts first, and within it the feature.
    provenance: *test_features_solve_1
    xfail_solvers: {libmamba: other-answer, rattler: other-answer}
    xfail_reason: By design, it does not implement the features field.
    input:
      packages: &channels
        - {name: fast, version: "1", channel: high, track_features: fast}
        - {name: array, version: "1", channel: high, build: plain}
        - {name: array, version: "1", channel: high, build: fast, features: fast}
        - {name: array, version: "2", channel: low}
      channels: [high, low]
      channel_priority: flexible
      specs_to_add: [array, fast]
    output:
      includes: ["array 1 fast"]

  - name: with priority off a newer version beats a feature build
    id: FEAT23
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: The version of a request counts before features.
    provenance: *test_features_solve_1
    input:
      packages: *channels
      channels: [high, low]
      channel_priority: disabled
      specs_to_add: [array, fast]
    output:
      includes: ["array 2"]

  - name: a tracked feature two levels down decides between builds
    id: FEAT24
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: The later build of array needs an abi whose only runtime tracks a feature.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/658"}
    xfail_solvers: {libmamba: other-answer, rattler: other-answer}
    xfail_reason: Weighs tracked features only one level below a candidate.
    input:
      packages:
        - {name: runtime, version: "3.6", build: stock}
        - {name: runtime, version: "3.6", build: jit, track_features: [jit]}
        - {name: abi, version: "1", build: stock, depends: ["runtime * stock"]}
        - {name: abi, version: "1", build: jit, depends: ["runtime * jit"]}
        - name: array
          version: "1"
          build: stock_0
          depends: ["abi * stock"]
          timestamp: 1600000000000
        - name: array
          version: "1"
          build: jit_0
          depends: ["abi * jit"]
          timestamp: 1610000000000
      specs_to_add: [array]
    output:
      final_state: [runtime-3.6-stock, abi-1-stock, array-1-stock_0]
      ordered: false

  - name: commas part tracked features
    id: FEAT25
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    cites: [CEP34-track-features]
    description: The later build tracks three features, and the earlier one tracks two.
    provenance: *cep_34
    xfail_solvers: {rattler: other-answer}
    xfail_reason: Asks only whether a record tracks a feature, not how many.
    input:
      packages:
        - {name: lib, version: "1", build: a_0, track_features: "one two"}
        - {name: lib, version: "1", build: b_1, build_number: 1, track_features: "one,two,three"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1-a_0]

  - name: an installed feature build survives an unrelated install
    id: FEAT26
    kind: solve
    tags: [conda-policy, features-and-mutexes]
    description: The request has nothing to do with the feature, which an installed package tracks.
    provenance: *track_features
    xfail_solvers:
      rattler: crash:TypeError
    xfail_reason: Crashes with a TypeError on an installed record that has features.
    input:
      packages:
        - {name: array, version: "1", features: mkl}
        - {name: mkl, version: "1", track_features: mkl}
        - {name: tool, version: "1"}
      prefix: [array-1-0, mkl-1-0]
      history_specs: [array, mkl]
      specs_to_add: [tool]
    output:
      includes: [array, tool]
