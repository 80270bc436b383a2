# Everyday requests on bundled-pystack, a small scientific Python stack laid out as conda-forge does
# it: one build per Python, python_abi, BLAS variants and CUDA builds.
format_version: 1

sources:
  - &depends
    node_id: docs/source/user-guide/concepts/pkg-specs.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/concepts/pkg-specs.rst?plain=1#L125-L128
  - &add_pip
    node_id: conda/base/context.py
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/base/context.py#L1477-L1482
  - &test_solve_1
    node_id: tests/core/test_solve.py::test_solve_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L59-L129
  - &best_solution
    node_id: docs/source/dev-guide/deep-dives/solvers.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solvers.md?plain=1#L444-L466
  - &test_unfreeze_when_required
    node_id: tests/core/test_solve.py::test_unfreeze_when_required
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L1569-L1633
  - &installed_specs
    node_id: docs/source/dev-guide/deep-dives/solver-state.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solver-state.md?plain=1#L145-L164
  - &mutexes
    node_id: docs/source/user-guide/concepts/packages.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/concepts/packages.rst?plain=1#L149-L228
  - &virtual_packages
    node_id: docs/source/user-guide/tasks/manage-virtual.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/tasks/manage-virtual.rst?plain=1#L5-L21
  - &test_anaconda_nomkl
    node_id: conda/testing/solver_helpers.py::SolverTests::test_anaconda_nomkl
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L310-L314
  - &aggressive
    node_id: conda/base/context.py
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/base/context.py#L1483-L1488
  - &test_update_all_1
    node_id: tests/core/test_solve.py::test_update_all_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L1145-L1227
  - &test_unsat_from_r1
    node_id: conda/testing/solver_helpers.py::SolverTests::test_unsat_from_r1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L351-L382

tests:
  - name: python comes with its libraries
    id: PY01
    kind: solve
    tags: [conda-policy, python-stack]
    description: The newest python, and the newest of each library that it needs.
    provenance: *depends
    input:
      channels: [bundled-pystack]
      specs_to_add: [python]
    output:
      final_state: [ca-certificates-2024.8.30-0, libffi-3.4.2-0, libgcc-14.2.0-0,
                    libsqlite-3.46.1-0, libzlib-1.3.1-0, openssl-3.3.2-0, python-3.13.0-0_cpython,
                    tzdata-2024b-0]
      ordered: false

  - name: python brings pip and its tools
    id: PY02
    kind: solve
    tags: [conda-policy, python-stack]
    description: The setting adds pip, which needs setuptools and wheel.
    provenance: *add_pip
    input:
      channels: [bundled-pystack]
      add_pip: true
      specs_to_add: ["python=3.11"]
    output:
      includes: ["python 3.11.9", pip, setuptools, wheel]

  - name: numpy takes the newest python and the default blas
    id: PY03
    kind: solve
    tags: [conda-policy, python-stack]
    description: numpy 2.1 has a build for 3.13, and the MKL variant of libblas tracks a feature.
    provenance: *test_solve_1
    input:
      channels: [bundled-pystack]
      specs_to_add: [numpy]
    output:
      includes: ["numpy 2.1.2 py313_0", "python 3.13.0", "python_abi 3.13", libopenblas]
      excludes: [mkl]

  - name: another python swaps the build of numpy
    id: PY04
    kind: solve_for_diff
    tags: [conda-policy, python-stack]
    description: The version of numpy stays, and so do the libraries that both pythons accept.
    provenance: *test_solve_1
    input:
      channels: [bundled-pystack]
      prefix: &numpy_on_312 [ca-certificates-2024.8.30-0, libblas-3.9.0-24_openblas,
                             libffi-3.4.2-0, libgcc-14.2.0-0, libopenblas-0.3.27-0,
                             libsqlite-3.46.1-0, libzlib-1.3.1-0, numpy-2.1.2-py312_0,
                             openssl-3.3.2-0, python-3.12.7-0_cpython, python_abi-3.12-5_cp312,
                             tzdata-2024b-0]
      history_specs: [numpy]
      specs_to_add: ["python=3.11"]
    output:
      unlink_precs: [numpy-2.1.2-py312_0, python-3.12.7-0_cpython, python_abi-3.12-5_cp312]
      link_precs: [numpy-2.1.2-py311_0, python-3.11.9-0_cpython, python_abi-3.11-5_cp311]
      ordered: false

  - name: an old numpy limits python
    id: PY05
    kind: solve
    tags: [conda-policy, python-stack]
    description: numpy 1.26 was never built for 3.13.
    provenance: *best_solution
    input:
      channels: [bundled-pystack]
      specs_to_add: ["numpy<2"]
    output:
      includes: ["numpy 1.26.4 py312_0", "python 3.12.7"]

  - name: numba holds back numpy and python
    id: PY06
    kind: solve
    tags: [conda-policy, python-stack]
    description: numba needs a numpy below 2.1, and has no build for 3.13.
    provenance: *best_solution
    input:
      channels: [bundled-pystack]
      specs_to_add: [numba, numpy]
    output:
      includes: ["numba 0.60.0 py312_0", "llvmlite 0.43.0 py312_0", "numpy 2.0.2 py312_0"]

  - name: installing numba downgrades the installed numpy
    id: PY07
    kind: solve_for_diff
    tags: [conda-policy, python-stack]
    description: The history asks for any numpy, so it moves to the newest that numba accepts.
    provenance: *test_unfreeze_when_required
    input:
      channels: [bundled-pystack]
      prefix: *numpy_on_312
      history_specs: [numpy]
      specs_to_add: [numba]
    output:
      unlink_precs: [numpy-2.1.2-py312_0]
      link_precs: [llvmlite-0.43.0-py312_0, numpy-2.0.2-py312_0, numba-0.60.0-py312_0]
      ordered: false

  - name: pandas fits into an environment
    id: PY08
    kind: solve_for_diff
    tags: [conda-policy, python-stack]
    description: It takes the build for the installed python and brings its noarch dependencies.
    provenance: *installed_specs
    input:
      channels: [bundled-pystack]
      prefix: *numpy_on_312
      history_specs: [numpy]
      specs_to_add: [pandas]
    output:
      link_precs: [pandas-2.2.3-py312_0, python-dateutil-2.9.0-py_0, pytz-2024.1-py_0,
                   six-1.16.0-py_0]
      ordered: false

  - name: mkl can be chosen for the whole stack
    id: PY09
    kind: solve
    tags: [conda-policy, python-stack]
    description: numpy and scipy work with either libblas, so one request switches both.
    provenance: *mutexes
    input:
      channels: [bundled-pystack]
      specs_to_add: [scipy, "libblas=*=*mkl"]
    output:
      includes: ["scipy 1.14.1", "numpy 2.1.2", mkl]
      excludes: [libopenblas]

  - name: pytorch takes its cuda build on a machine with a driver
    id: PY10
    kind: solve
    tags: [conda-policy, python-stack]
    description: >-
      That build has the higher number. A 12.4 driver allows cuda-version 12.4 and not 12.6.
    provenance: *virtual_packages
    input:
      channels: [bundled-pystack]
      override_cuda: "12.4"
      specs_to_add: [pytorch]
    output:
      includes: ["pytorch 2.4.1 cuda12_py312_300", "cuda-version 12.4", mkl]

  - name: pytorch takes its cpu build without a driver
    id: PY11
    kind: solve
    tags: [conda-policy, python-stack]
    description: It needs MKL, so numpy gets that libblas in spite of the penalty.
    provenance: *virtual_packages
    input:
      channels: [bundled-pystack]
      specs_to_add: [pytorch]
    output:
      includes: ["pytorch 2.4.1 cpu_py312_100", "libblas 3.9.0 24_mkl"]
      excludes: [cuda-version, libopenblas]

  - name: a distribution resolves to exactly its members
    id: PY12
    kind: solve
    tags: [conda-policy, python-stack]
    description: >-
      The metapackage names a version of each, so nothing is left to choose and MKL stays out.
    provenance: *test_anaconda_nomkl
    input:
      channels: [bundled-pystack]
      specs_to_add: [science-stack]
    output:
      final_state: [ca-certificates-2024.2.2-0, libblas-3.9.0-24_openblas, libffi-3.4.2-0,
                    libgcc-13.2.0-0, libopenblas-0.3.27-0, libsqlite-3.46.1-0, libzlib-1.3.1-0,
                    numpy-1.26.4-py311_0, openssl-3.2.1-0, pandas-2.1.4-py311_0,
                    python-3.11.5-0_cpython, python-dateutil-2.9.0-py_0, python_abi-3.11-5_cp311,
                    pytz-2024.1-py_0, science-stack-2024.2-py311_0, scipy-1.11.4-py311_0,
                    six-1.16.0-py_0, tzdata-2024b-0]
      ordered: false

  - name: certificates and openssl are updated by default
    id: PY13
    kind: solve
    tags: [conda-policy, python-stack]
    description: >-
      Both are on conda's default list of aggressive updates. python and libgcc are not, and stay
      frozen.
    provenance: *aggressive
    input:
      channels: [bundled-pystack]
      prefix: &early_2024 [ca-certificates-2024.2.2-0, libffi-3.4.2-0, libgcc-13.2.0-0,
                           libsqlite-3.46.1-0, libzlib-1.3.1-0, openssl-3.2.1-0,
                           python-3.11.5-0_cpython, tzdata-2024b-0]
      history_specs: ["python=3.11"]
      specs_to_add: [six]
      update_modifier: freeze_installed
    output:
      includes: ["ca-certificates 2024.8.30", "openssl 3.3.2", "python 3.11.5", "libgcc 13.2.0"]

  - name: update-all refreshes an old environment
    id: PY14
    kind: solve
    tags: [conda-policy, python-stack]
    description: Three libraries have a newer record, and python stays in its series.
    provenance: *test_update_all_1
    xfail_solvers:
      libmamba: not-best:swap
    xfail_reason: Leaves python out of update-all.
    input:
      channels: [bundled-pystack]
      prefix: *early_2024
      history_specs: ["python=3.11"]
      update_modifier: update_all
    output:
      includes: ["ca-certificates 2024.8.30", "openssl 3.3.2", "python 3.11.*", "libgcc 14.2.0"]

  - name: an old scipy and a new numpy conflict
    id: PY15
    kind: unsatisfiable
    tags: [conda-policy, python-stack]
    description: Every build of scipy 1.11 needs a numpy below 1.28.
    provenance: *test_unsat_from_r1
    input:
      channels: [bundled-pystack]
      specs_to_add: ["scipy=1.11", "numpy>=2"]
    error:
      exception: UnsatisfiableError
      message_includes: [scipy, numpy]

  - name: numba and the newest python conflict
    id: PY16
    kind: unsatisfiable
    tags: [conda-policy, python-stack]
    description: No build of numba is for 3.13.
    provenance: *test_unsat_from_r1
    input:
      channels: [bundled-pystack]
      specs_to_add: [numba, "python=3.13"]
    error:
      exception: UnsatisfiableError
      message_includes: [numba, python]
