# Packages that stand for the machine. Unless a case says otherwise, it runs on linux-64 with glibc
# 2.28 and no GPU.
format_version: 1

sources:
  - &test_cuda_1
    node_id: tests/core/test_solve.py::test_cuda_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L254-L263
  - &test_cuda_2
    node_id: tests/core/test_solve.py::test_cuda_2
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L266-L275
  - &test_cuda_fail_1
    node_id: tests/core/test_solve.py::test_cuda_fail_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L278-L317
  - &test_cuda_fail_2
    node_id: tests/core/test_solve.py::test_cuda_fail_2
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L320-L359
  - &virtual_packages
    node_id: docs/source/user-guide/tasks/manage-virtual.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/tasks/manage-virtual.rst?plain=1#L5-L21
  - &test_cuda_constrain_absent
    node_id: tests/core/test_solve.py::test_cuda_constrain_absent
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L362-L371
  - &test_cuda_constrain_sat
    node_id: tests/core/test_solve.py::test_cuda_constrain_sat
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L374-L384
  - &test_cuda_constrain_unsat
    node_id: tests/core/test_solve.py::test_cuda_constrain_unsat
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L387-L405
  - &test_cuda_glibc_sat
    node_id: tests/core/test_solve.py::test_cuda_glibc_sat
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L408-L419
  - &test_cuda_glibc_unsat_depend
    node_id: tests/core/test_solve.py::test_cuda_glibc_unsat_depend
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L422-L441
  - &test_cuda_glibc_unsat_constrain
    node_id: tests/core/test_solve.py::test_cuda_glibc_unsat_constrain
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L444-L456
  - &cep_30
    node_id: cep-0030.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0030.md?plain=1#L33-L135
  - &cep_46
    node_id: cep-0046.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0046.md?plain=1#L40-L65

tests:
  - name: the driver limits the toolkit
    id: VIRT01
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-cuda-override]
    description: Toolkit 12 needs a newer driver than 11.8.
    provenance: *test_cuda_1
    input:
      packages: &toolkits
        - {name: toolkit, version: "11", depends: ["__cuda >=11"]}
        - {name: toolkit, version: "12", depends: ["__cuda >=12"]}
      override_cuda: "11.8"
      specs_to_add: [toolkit]
    output:
      final_state: [toolkit-11-0]

  - name: a new driver gets the newest toolkit
    id: VIRT02
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-cuda-override]
    description: >-
      The driver is exactly at the bound of toolkit 12. The virtual package itself is never
      installed.
    provenance: *test_cuda_2
    input:
      packages: *toolkits
      override_cuda: "12.0"
      specs_to_add: [toolkit]
    output:
      final_state: [toolkit-12-0]

  - name: a driver below every toolkit fails
    id: VIRT03
    kind: unsatisfiable
    tags: [conda-policy, virtual-packages]
    description: >-
      Both toolkits need more than 10.2, and the message has to say that the driver is the cause.
    provenance: *test_cuda_fail_1
    input:
      packages: *toolkits
      override_cuda: "10.2"
      specs_to_add: [toolkit]
    error:
      message_includes: [__cuda]

  - name: a toolkit fails without a driver
    id: VIRT04
    kind: unsatisfiable
    tags: [conda-policy, virtual-packages]
    description: No channel can supply a virtual package that the machine lacks.
    provenance: *test_cuda_fail_2
    input:
      packages: *toolkits
      specs_to_add: [toolkit]
    error:
      message_includes: [__cuda]

  - name: a machine without a driver gets the cpu build
    id: VIRT05
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-cuda-absent]
    description: The preferred build cannot be installed, so the other one is.
    provenance: *virtual_packages
    input:
      packages:
        - {name: learn, version: "1", build: cpu_0}
        - {name: learn, version: "1", build: gpu_1, build_number: 1, depends: [__cuda]}
      specs_to_add: [learn]
    output:
      final_state: [learn-1-cpu_0]

  - name: a constraint on an absent driver does not apply
    id: VIRT06
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-cuda-absent, CEP34-constrains]
    description: Without __cuda there is nothing to constrain, so the newest version wins.
    provenance: *test_cuda_constrain_absent
    input:
      packages: &runtimes
        - {name: runtime, version: "11", constrains: ["__cuda >=11"]}
        - {name: runtime, version: "12", constrains: ["__cuda >=12"]}
      specs_to_add: [runtime]
    output:
      final_state: [runtime-12-0]

  - name: a constraint on the driver selects the version
    id: VIRT07
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP34-constrains]
    description: The driver is there and cannot change, so runtime 12 is ruled out.
    provenance: *test_cuda_constrain_sat
    xfail_solvers:
      classic: invalid:constraint
    xfail_reason: Ignores a constraint on a virtual package.
    input:
      packages: *runtimes
      override_cuda: "11.8"
      specs_to_add: [runtime]
    output:
      final_state: [runtime-11-0]

  - name: a driver that every version forbids fails
    id: VIRT08
    kind: unsatisfiable
    tags: [core, virtual-packages]
    cites: [CEP34-constrains]
    description: Both constraints exclude the driver of this machine.
    provenance: *test_cuda_constrain_unsat
    xfail_solvers:
      classic: invalid:constraint
      mamba: invalid:constraint
    xfail_reason: Ignores a constraint on a virtual package.
    input:
      packages: *runtimes
      override_cuda: "10.2"
      specs_to_add: [runtime]
    error: {}

  - name: a driver and a C library are met together
    id: VIRT09
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-cuda-override, CEP30-glibc-override]
    description: The dependency and the constraint both hold.
    provenance: *test_cuda_glibc_sat
    input:
      packages: &kernels
        - {name: kernels, version: "1", depends: ["__cuda >=12"], constrains: ["__glibc >=2.28"]}
      override_cuda: "12.4"
      override_glibc: "2.34"
      specs_to_add: [kernels]
    output:
      final_state: [kernels-1-0]

  - name: a good C library does not make up for the driver
    id: VIRT10
    kind: unsatisfiable
    tags: [conda-policy, virtual-packages]
    description: The constraint holds, but the dependency does not.
    provenance: *test_cuda_glibc_unsat_depend
    input:
      packages: *kernels
      override_cuda: "11.8"
      override_glibc: "2.34"
      specs_to_add: [kernels]
    error:
      message_includes: [__cuda]

  - name: a good driver does not make up for the C library
    id: VIRT11
    kind: unsatisfiable
    tags: [core, virtual-packages]
    cites: [CEP34-constrains]
    description: The dependency holds, but the constraint does not.
    provenance: *test_cuda_glibc_unsat_constrain
    xfail_solvers:
      classic: invalid:constraint
      mamba: invalid:constraint
    xfail_reason: Ignores a constraint on a virtual package.
    input:
      packages: *kernels
      override_cuda: "12.4"
      override_glibc: "2.17"
      specs_to_add: [kernels]
    error: {}

  - name: an old C library holds back a whole chain
    id: VIRT12
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-glibc-override]
    description: app 2 needs lib 2, which needs a newer glibc. 2.5 is below 2.17 as a version.
    provenance: *virtual_packages
    input:
      packages:
        - {name: app, version: "1", depends: ["lib 1"]}
        - {name: app, version: "2", depends: ["lib 2"]}
        - {name: lib, version: "1", depends: ["__glibc >=2.5"]}
        - {name: lib, version: "2", depends: ["__glibc >=2.17"]}
      override_glibc: "2.5"
      specs_to_add: [app]
    output:
      final_state: [lib-1-0, app-1-0]
      ordered: false

  - name: linux gets the unix build of a noarch package
    id: VIRT13
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-unix]
    description: Linux has __unix and no __win, so the higher build number is of no use.
    provenance: *virtual_packages
    input:
      packages:
        - {name: term, version: "1", build: unix_0, depends: [__unix], noarch: generic}
        - {name: term, version: "1", build: win_1, build_number: 1, depends: [__win],
           noarch: generic}
      specs_to_add: [term]
    output:
      final_state: [term-1-unix_0]

  - name: windows gets its own build with its own dependency
    id: VIRT14
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-win]
    description: Windows has __win and no __unix, and its build brings colors along.
    provenance: *virtual_packages
    input:
      packages:
        - {name: term, version: "1", build: unix_1, build_number: 1, depends: [__unix],
           noarch: generic}
        - {name: term, version: "1", build: win_0, depends: [__win, colors], noarch: generic}
        - {name: colors, version: "1"}
      subdirs: [win-64, noarch]
      specs_to_add: [term]
    output:
      final_state: [colors-1-0, term-1-win_0]
      ordered: false

  - name: the macos version limits a package
    id: VIRT15
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-osx]
    description: app 2 needs a later system than 11.7.
    provenance: *virtual_packages
    input:
      packages:
        - {name: app, version: "1", depends: ["__osx >=11.0"]}
        - {name: app, version: "2", depends: ["__osx >=13.0"]}
      subdirs: [osx-arm64, noarch]
      virtual_packages: {osx: "11.7"}
      specs_to_add: [app]
    output:
      final_state: [app-1-0]

  - name: the kernel version limits a package
    id: VIRT16
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-linux]
    description: __linux carries the version of the kernel.
    provenance: *virtual_packages
    input:
      packages:
        - {name: ring, version: "1", depends: ["__linux >=4.18"]}
        - {name: ring, version: "2", depends: ["__linux >=5.10"]}
      virtual_packages: {linux: "5.4"}
      specs_to_add: [ring]
    output:
      final_state: [ring-1-0]

  - name: the microarchitecture selects a build
    id: VIRT17
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-archspec-override]
    description: __archspec has the name of the processor as its build string.
    provenance: *virtual_packages
    input:
      packages:
        - {name: simd, version: "1", build: v2, build_number: 2,
           depends: ["__archspec 1 x86_64_v2"]}
        - {name: simd, version: "1", build: v4, build_number: 4,
           depends: ["__archspec 1 x86_64_v4"]}
      virtual_packages: {archspec: 1=x86_64_v2}
      specs_to_add: [simd]
    output:
      final_state: [simd-1-v2]

  - name: the version of conda limits a package
    id: VIRT18
    kind: solve
    tags: [core, virtual-packages]
    rule: dependency
    description: __conda is the conda that solves, so a package can ask for one that understands it.
    provenance: *virtual_packages
    input:
      packages:
        - {name: addon, version: "1", depends: ["__conda >=24"]}
        - {name: addon, version: "2", depends: ["__conda >=99"]}
      virtual_packages: {conda: "25.1"}
      specs_to_add: [addon]
    output:
      final_state: [addon-1-0]

  - name: a virtual package from a plugin counts like any other
    id: VIRT19
    kind: solve
    tags: [core, virtual-packages]
    rule: dependency
    description: Plugins can add virtual packages, so a backend cannot work from a fixed list.
    provenance: *virtual_packages
    input:
      packages:
        - {name: driver, version: "1", depends: ["__fpga >=1"]}
        - {name: driver, version: "2", depends: ["__fpga >=3"]}
      virtual_packages: {fpga: "2"}
      specs_to_add: [driver]
    output:
      final_state: [driver-1-0]

  - name: an update stops at what the machine supports
    id: VIRT20
    kind: solve_for_diff
    tags: [conda-policy, virtual-packages]
    description: Version 3 needs a newer glibc than 2.28, and version 2 does not.
    provenance: *virtual_packages
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2", depends: ["__glibc >=2.28"]}
        - {name: lib, version: "3", depends: ["__glibc >=2.34"]}
      prefix: [lib-1-0]
      history_specs: [lib]
      update_modifier: update_all
    output:
      unlink_precs: [lib-1-0]
      link_precs: [lib-2-0]

  - name: every machine has a microarchitecture
    id: VIRT21
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-archspec]
    description: The newer app needs __archspec and nothing of it in particular.
    provenance: *cep_30
    input:
      packages:
        - {name: app, version: "1"}
        - {name: app, version: "2", depends: [__archspec]}
      specs_to_add: [app]
    output:
      final_state: [app-2-0]

  - name: an overridden microarchitecture has version 1
    id: VIRT22
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-archspec-override]
    description: Records name the version and the build together.
    provenance: *cep_30
    input:
      packages:
        - {name: app, version: "1"}
        - {name: app, version: "2", depends: ["__archspec 1 x86_64_v3"]}
      virtual_packages: {archspec: 1=x86_64_v3}
      specs_to_add: [app]
    output:
      final_state: [app-2-0]

  - name: virtual packages have the build 0
    id: VIRT23
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-build-zero, CEP30-names]
    description: The newer app names the build of each virtual package of Linux.
    provenance: *cep_30
    input:
      packages:
        - {name: app, version: "1"}
        - name: app
          version: "2"
          depends: ["__cuda * 0", "__glibc * 0", "__linux * 0", "__unix 0 0"]
      override_cuda: "12.4"
      specs_to_add: [app]
    output:
      final_state: [app-2-0]

  - name: macos has no glibc
    id: VIRT24
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-glibc-absent]
    description: The machine that solves may have one, and the target does not.
    provenance: *cep_30
    input:
      packages:
        - {name: app, version: "1", noarch: generic}
        - {name: app, version: "2", depends: [__glibc], noarch: generic}
      subdirs: [osx-arm64, noarch]
      specs_to_add: [app]
    output:
      final_state: [app-1-0]

  - name: macos is a unix and not a linux
    id: VIRT25
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-unix, CEP30-osx, CEP30-linux]
    description: Version 2 needs what macOS has, and version 3 what only Linux has.
    provenance: *cep_30
    input:
      packages:
        - {name: app, version: "1"}
        - {name: app, version: "2", depends: [__unix, __osx]}
        - {name: app, version: "3", depends: [__linux]}
      subdirs: [osx-64, noarch]
      specs_to_add: [app]
    output:
      final_state: [app-2-0]

  - name: freebsd is a unix
    id: VIRT26
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-unix, CEP26-subdir]
    description: The platform has no virtual package of its own, and still has __unix.
    provenance: *cep_30
    xfail_solvers:
      micromamba: not-best:newest
      mamba: not-best:newest
      pixi: crash:ProgramError
    xfail_reason:
      micromamba: Has no __unix on this platform.
      mamba: Has no __unix on this platform.
      pixi: Does not know the platform.
    input:
      packages:
        - {name: app, version: "1"}
        - {name: app, version: "2", depends: [__unix]}
      subdirs: [freebsd-64, noarch]
      specs_to_add: [app]
    output:
      final_state: [app-2-0]

  - name: emscripten is a unix
    id: VIRT27
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-unix, CEP26-subdir]
    description: A browser is among the platforms that the standard lists.
    provenance: *cep_30
    xfail_solvers:
      mamba: not-best:newest
    xfail_reason: Has no __unix on this platform.
    input:
      packages:
        - {name: app, version: "1"}
        - {name: app, version: "2", depends: [__unix]}
      subdirs: [emscripten-wasm32, noarch]
      specs_to_add: [app]
    output:
      final_state: [app-2-0]

  - name: windows is no unix
    id: VIRT28
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-unix, CEP30-win]
    description: The machine that solves is one, and the target is not.
    provenance: *cep_30
    input:
      packages:
        - {name: app, version: "1", depends: [__win]}
        - {name: app, version: "2", depends: [__unix]}
      subdirs: [win-64, noarch]
      specs_to_add: [app]
    output:
      final_state: [app-1-0]

  - name: the windows version limits a package
    id: VIRT29
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP30-win]
    description: The third segment of the version tells Windows 10 from 11.
    provenance: *cep_30
    input:
      packages:
        - {name: app, version: "1", depends: ["__win >=10.0.17763"]}
        - {name: app, version: "2", depends: ["__win >=10.0.22000"]}
        - {name: app, version: "0"}
      subdirs: [win-64, noarch]
      virtual_packages: {win: 10.0.19045}
      specs_to_add: [app]
    output:
      final_state: [app-1-0]

  - name: the compute capability limits a package
    id: VIRT30
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP46-override]
    description: Version 2 needs what the device has, and version 3 needs more.
    provenance: *cep_46
    input:
      packages:
        - {name: kernels, version: "1"}
        - {name: kernels, version: "2", depends: ["__cuda_arch >=8.0"]}
        - {name: kernels, version: "3", depends: ["__cuda_arch >=9.0"]}
      override_cuda: "12.4"
      override_cuda_arch: "8.6"
      specs_to_add: [kernels]
    output:
      final_state: [kernels-2-0]

  - name: a compute capability of two digits compares by value
    id: VIRT31
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP46-override, CEP33-numbers]
    description: 12.0 is above 9.0, and the build is 0.
    provenance: *cep_46
    input:
      packages:
        - {name: kernels, version: "1"}
        - {name: kernels, version: "2", depends: ["__cuda_arch >=9.0 0"]}
      override_cuda: "13.0"
      override_cuda_arch: "12.0"
      specs_to_add: [kernels]
    output:
      final_state: [kernels-2-0]

  - name: there is no compute capability without a driver
    id: VIRT32
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP46-needs-cuda]
    description: The override is set, and has no effect because __cuda is absent.
    provenance: *cep_46
    input:
      packages:
        - {name: kernels, version: "1"}
        - {name: kernels, version: "2", depends: [__cuda_arch]}
      override_cuda_arch: "8.6"
      specs_to_add: [kernels]
    output:
      final_state: [kernels-1-0]

  - name: a driver alone gives no compute capability
    id: VIRT33
    kind: solve
    tags: [core, virtual-packages]
    cites: [CEP46-no-device]
    description: A build machine often has the driver and no device.
    provenance: *cep_46
    input:
      packages:
        - {name: kernels, version: "1", depends: [__cuda]}
        - {name: kernels, version: "2", depends: [__cuda, __cuda_arch]}
      override_cuda: "12.4"
      specs_to_add: [kernels]
    output:
      final_state: [kernels-1-0]

  - name: a request for a virtual package that is too old is refused
    id: VIRT34
    kind: unsatisfiable
    tags: [core, virtual-packages]
    rule: request
    description: Scripts ask this way whether the machine is new enough.
    provenance: {url: "https://github.com/conda/conda-libmamba-solver/issues/480"}
    input:
      packages:
        - {name: app, version: "1"}
      override_glibc: "2.17"
      specs_to_add: [app, "__glibc>=2.28"]
    error: {}

  - name: a request for a virtual package that fits installs nothing
    id: VIRT35
    kind: solve
    tags: [core, virtual-packages]
    rule: request
    description: The machine meets the request, and no record stands for it.
    provenance: {url: "https://github.com/conda/conda-libmamba-solver/issues/480"}
    input:
      packages:
        - {name: app, version: "1"}
      override_glibc: "2.28"
      specs_to_add: [app, "__glibc>=2.17"]
    output:
      final_state: [app-1-0]

  - name: a requested version cannot constrain the driver away
    id: VIRT36
    kind: unsatisfiable
    tags: [core, virtual-packages]
    rule: constraint
    cites: [CEP34-constrains]
    description: >-
      An older version would fit, but the request names the one that needs a newer driver.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/4311"}
    xfail_solvers:
      classic: invalid:constraint
      mamba: invalid:constraint
    xfail_reason: Ignores a constraint on a virtual package.
    input:
      packages:
        - {name: cuda-version, version: "12.0", constrains: ["__cuda >=12"]}
        - {name: cuda-version, version: "13.3", constrains: ["__cuda >=13"]}
      override_cuda: "12.0"
      specs_to_add: ["cuda-version=13.3"]
    error: {}

  - name: a newer toolkit of the same major version fits the driver
    id: VIRT37
    kind: solve
    tags: [core, virtual-packages]
    rule: newest
    description: >-
      The records constrain only the major version, so the driver's minor version is no limit.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/4068"}
    input:
      packages:
        - {name: cuda-version, version: "12.8", constrains: ["__cuda >=12"]}
        - {name: cuda-version, version: "12.9", constrains: ["__cuda >=12"]}
      override_cuda: "12.8"
      specs_to_add: [cuda-version]
    output:
      final_state: [cuda-version-12.9-0]

  - name: a constraint on the driver selects among builds
    id: VIRT38
    kind: solve
    tags: [core, virtual-packages]
    rule: constraint
    cites: [CEP34-constrains]
    description: Nothing depends on __cuda, and the constraint of the later build still counts.
    provenance: {url: "https://github.com/conda/rattler/pull/795"}
    xfail_solvers:
      classic: invalid:constraint
    xfail_reason: Ignores a constraint on a virtual package.
    input:
      packages:
        - {name: lib, version: "1", build: cuda11_0, constrains: ["__cuda >=11"]}
        - {name: lib, version: "1", build: cuda12_1, build_number: 1, constrains: ["__cuda >=12.1"]}
      override_cuda: "11.8"
      specs_to_add: [lib]
    output:
      final_state: [lib-1-cuda11_0]
