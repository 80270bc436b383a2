# Pins from the setting pinned_packages and from the file conda-meta/pinned.
format_version: 1

sources:
  - &test_pinned_1
    node_id: tests/core/test_solve.py::test_pinned_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L2391-L2646
  - &test_pinned_specs_conda_meta_pinned
    node_id: tests/core/test_solve.py::test_pinned_specs_conda_meta_pinned
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3974-L3982
  - &pinning
    node_id: docs/source/user-guide/tasks/manage-pkgs.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/tasks/manage-pkgs.rst?plain=1#L362-L391
  - &test_pinned_specs_CONDA_PINNED_PACKAGES
    node_id: tests/core/test_solve.py::test_pinned_specs_CONDA_PINNED_PACKAGES
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3961-L3971
  - &test_pinned_specs_all
    node_id: tests/core/test_solve.py::test_pinned_specs_all
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L4007-L4037

tests:
  - name: a pin limits a new install
    id: PIN01
    kind: solve
    tags: [core, pins]
    rule: pin
    description: The best record within the pinned series is taken.
    provenance: *test_pinned_1
    input:
      packages: &series
        - {name: lib, version: "1.0"}
        - {name: lib, version: "1.1"}
        - {name: lib, version: "2.0"}
      pinned_packages: ["lib 1.*"]
      specs_to_add: [lib]
    output:
      final_state: [lib-1.1-0]

  - name: the pinned file limits an update
    id: PIN02
    kind: solve_for_diff
    tags: [conda-policy, pins]
    description: The update goes as far as the series in the file allows.
    provenance: *test_pinned_specs_conda_meta_pinned
    input:
      packages: *series
      prefix: [lib-1.0-0]
      history_specs: [lib]
      pinned_file: ["lib 1.*"]
      specs_to_add: [lib]
    output:
      unlink_precs: [lib-1.0-0]
      link_precs: [lib-1.1-0]

  - name: an exact pin leaves nothing to update
    id: PIN03
    kind: solve_for_diff
    tags: [core, pins]
    rule: pin
    description: The pin matches the installed record alone.
    provenance: *pinning
    input:
      packages: *series
      prefix: [lib-1.0-0]
      history_specs: [lib]
      pinned_file: ["lib ==1.0"]
      specs_to_add: [lib]
    output:
      unlink_precs: []
      link_precs: []

  - name: a pin limits a dependency
    id: PIN04
    kind: solve
    tags: [core, pins]
    rule: pin
    description: The pin applies although lib is neither requested nor installed.
    provenance: *test_pinned_1
    input:
      packages:
        - {name: app, version: "1", depends: [lib]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
      pinned_packages: ["lib <2"]
      specs_to_add: [app]
    output:
      final_state: [lib-1-0, app-1-0]
      ordered: false

  - name: a pin holds back the package that depends on it
    id: PIN05
    kind: solve
    tags: [core, pins]
    rule: pin
    description: app 2 would need the pinned package to move.
    provenance: *test_pinned_1
    input:
      packages: &stack
        - {name: app, version: "1", depends: ["lib 1"]}
        - {name: app, version: "2", depends: ["lib 2"]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
      prefix: [lib-1-0]
      history_specs: [lib]
      pinned_packages: ["lib 1"]
      specs_to_add: [app]
    output:
      final_state: [lib-1-0, app-1-0]
      ordered: false

  - name: a pin installs nothing
    id: PIN06
    kind: solve
    tags: [core, pins]
    rule: pin
    description: >-
      A pin is an optional spec: it binds only if something brings the package in.
    provenance: *test_pinned_specs_CONDA_PINNED_PACKAGES
    input:
      packages:
        - {name: app, version: "1"}
        - {name: lib, version: "1"}
      pinned_packages: ["lib 1"]
      specs_to_add: [app]
    output:
      final_state: [app-1-0]

  - name: a request against a pin fails
    id: PIN07
    kind: unsatisfiable
    tags: [conda-policy, pins]
    description: No record is in both series, and the error names both specs.
    provenance: *pinning
    xfail_solvers:
      classic: invalid:pin
    xfail_reason: By design, a request overrides a pin that it contradicts, with a warning.
    input:
      packages: *series
      prefix: [lib-1.0-0]
      history_specs: [lib]
      pinned_packages: ["lib=1"]
      specs_to_add: ["lib=2"]
    error:
      exception: SpecsConfigurationConflictError
      requested_specs: ["lib=2"]
      pinned_specs: ["lib=1"]

  - name: a dependency against a pin fails
    id: PIN08
    kind: unsatisfiable
    tags: [conda-policy, pins]
    description: The requested app needs the lib that the pin forbids.
    provenance: *test_pinned_1
    input:
      packages: *stack
      prefix: [lib-1-0]
      history_specs: [lib]
      pinned_packages: ["lib 1"]
      specs_to_add: ["app=2"]
    error:
      exception: [SpecsConfigurationConflictError, UnsatisfiableError]

  - name: a request and a pin intersect
    id: PIN09
    kind: solve
    tags: [core, pins]
    rule: pin
    description: The request rules out 1 and the pin rules out 3.
    provenance: *pinning
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: lib, version: "3"}
      pinned_packages: ["lib <3"]
      specs_to_add: ["lib>=2"]
    output:
      final_state: [lib-2-0]

  - name: ignoring pins lifts the setting
    id: PIN10
    kind: solve
    tags: [conda-policy, pins]
    description: With ignore_pinned, the dependency moves past its pin.
    provenance: *test_pinned_1
    input:
      packages: *stack
      prefix: [lib-1-0]
      history_specs: [lib]
      pinned_packages: ["lib 1"]
      ignore_pinned: true
      specs_to_add: ["app=2"]
    output:
      final_state: [lib-2-0, app-2-0]
      ordered: false

  - name: ignoring pins lifts the file
    id: PIN11
    kind: solve
    tags: [conda-policy, pins]
    description: This is "conda update lib --no-pin".
    provenance: *pinning
    input:
      packages: *series
      prefix: [lib-1.0-0]
      history_specs: [lib]
      pinned_file: ["lib 1.*"]
      ignore_pinned: true
      specs_to_add: [lib]
    output:
      final_state: [lib-2.0-0]

  - name: the next update returns a package to its pin
    id: PIN12
    kind: solve
    tags: [conda-policy, pins]
    description: lib left its series under --no-pin. An update without that flag takes it back.
    provenance: *pinning
    input:
      packages: *series
      prefix: [lib-2.0-0]
      history_specs: [lib]
      pinned_file: ["lib 1.*"]
      specs_to_add: [lib]
    output:
      final_state: [lib-1.1-0]

  - name: update-all respects a pin
    id: PIN13
    kind: solve
    tags: [conda-policy, pins]
    description: The pinned package moves within its series, and the other one freely.
    provenance: *test_pinned_1
    input:
      packages:
        - {name: lib, version: "1.0"}
        - {name: lib, version: "1.1"}
        - {name: lib, version: "2.0"}
        - {name: tool, version: "1"}
        - {name: tool, version: "2"}
      prefix: [lib-1.0-0, tool-1-0]
      history_specs: [lib, tool]
      pinned_packages: ["lib 1.*"]
      update_modifier: update_all
    output:
      includes: ["lib 1.*", "tool 2"]

  - name: update-all respects a pin on a dependency
    id: PIN14
    kind: solve
    tags: [conda-policy, pins]
    description: The pin binds although lib is not in the history.
    provenance: *pinning
    xfail_solvers:
      classic: invalid:pin
    xfail_reason: update-all drops a pin on a package that is not in the history.
    input:
      packages:
        - {name: app, version: "1", depends: [lib]}
        - {name: app, version: "2", depends: [lib]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
      prefix: [lib-1-0, app-1-0]
      history_specs: [app]
      pinned_packages: ["lib 1"]
      update_modifier: update_all
    output:
      final_state: [lib-1-0, app-2-0]
      ordered: false

  - name: update-deps respects a pin
    id: PIN15
    kind: solve
    tags: [conda-policy, pins]
    description: Of the two dependencies, only the one without a pin moves.
    provenance: *test_pinned_1
    input:
      packages:
        - {name: app, version: "1", depends: [held, free]}
        - {name: held, version: "1"}
        - {name: held, version: "2"}
        - {name: free, version: "1"}
        - {name: free, version: "2"}
      prefix: [held-1-0, free-1-0, app-1-0]
      history_specs: [app]
      pinned_packages: ["held 1"]
      specs_to_add: [app]
      update_modifier: update_deps
    output:
      final_state: [held-1-0, free-2-0, app-1-0]
      ordered: false

  - name: the setting and the file both apply
    id: PIN16
    kind: solve
    tags: [core, pins]
    rule: pin
    description: Pins from the two sources are put together.
    provenance: *test_pinned_specs_all
    input:
      packages:
        - {name: app, version: "1", depends: [left, right]}
        - {name: left, version: "1"}
        - {name: left, version: "2"}
        - {name: right, version: "1"}
        - {name: right, version: "2"}
      pinned_packages: ["left 1"]
      pinned_file: ["right 1"]
      specs_to_add: [app]
    output:
      final_state: [left-1-0, right-1-0, app-1-0]
      ordered: false

  - name: two pins on one package both apply
    id: PIN17
    kind: solve
    tags: [conda-policy, pins]
    description: The setting rules out 3, and the file rules out 2.
    provenance: *test_pinned_specs_all
    xfail_solvers:
      classic: invalid:pin
      libmamba: invalid:pin
      rattler: invalid:pin
    xfail_reason: By design, pins are kept by name, so the last one replaces the others.
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: lib, version: "3"}
      pinned_packages: ["lib <3"]
      pinned_file: ["lib !=2"]
      specs_to_add: [lib]
    output:
      final_state: [lib-1-0]

  - name: a pin can name a build
    id: PIN18
    kind: solve
    tags: [core, pins]
    rule: pin
    description: A pin is a full match spec, so it can choose a variant.
    provenance: *pinning
    input:
      packages:
        - {name: app, version: "1", depends: [blas]}
        - {name: blas, version: "1", build: open_0}
        - {name: blas, version: "1", build: vendor_1, build_number: 1}
      pinned_packages: ["blas * open_*"]
      specs_to_add: [app]
    output:
      final_state: [blas-1-open_0, app-1-0]
      ordered: false

  - name: a comment in the pinned file is no pin
    id: PIN19
    kind: solve
    tags: [core, pins]
    rule: pin
    description: The line that starts with "#" is skipped, and the line after it is read.
    provenance: *test_pinned_specs_conda_meta_pinned
    input:
      packages:
        - {name: left, version: "1"}
        - {name: left, version: "2"}
        - {name: right, version: "1"}
        - {name: right, version: "2"}
      pinned_file: ["# left 1", "right 1"]
      specs_to_add: [left, right]
    output:
      final_state: [left-2-0, right-1-0]
      ordered: false

  - name: a pin outranks an aggressive update
    id: PIN20
    kind: solve
    tags: [conda-policy, pins]
    description: The package is always updated, but only as far as its pin allows.
    provenance: *pinning
    xfail_solvers:
      classic: invalid:pin
    xfail_reason: By design, an aggressive update cuts the spec of its package down to the name.
    input:
      packages:
        - {name: certs, version: "1"}
        - {name: certs, version: "2"}
        - {name: app, version: "1", depends: [certs]}
      prefix: [certs-1-0]
      history_specs: [certs]
      aggressive_update_packages: [certs]
      pinned_packages: ["certs 1"]
      specs_to_add: [app]
    output:
      final_state: [certs-1-0, app-1-0]
      ordered: false

  - name: a pin may name a package that no channel has
    id: PIN21
    kind: solve
    tags: [core, pins]
    rule: pin
    description: >-
      Settings are shared between environments, so a pin can be about something else entirely.
    provenance: *pinning
    absent: [ghost]
    input:
      packages:
        - {name: app, version: "1"}
      pinned_packages: ["ghost 1.*"]
      specs_to_add: [app]
    output:
      final_state: [app-1-0]

  - name: a bare pin does not replace the version of a request
    id: PIN22
    kind: solve
    tags: [core, pins]
    rule: request
    description: The pin allows every version, so the request decides.
    provenance: {url: "https://github.com/conda/conda/issues/15788"}
    xfail_solvers:
      classic: invalid:request
    xfail_reason: Solves for the pin alone, and installs the version that the request excludes.
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: app, version: "1"}
      pinned_packages: [lib]
      specs_to_add: ["lib=1", "app=1"]
    output:
      final_state: [lib-1-0, app-1-0]
      ordered: false

  - name: a pin that matches no record is not dropped
    id: PIN23
    kind: unsatisfiable
    tags: [conda-policy, pins]
    description: The pinned series has left the channel, and the request does not ask to leave it.
    provenance: {url: "https://github.com/conda/conda/issues/9052"}
    xfail_solvers:
      classic: invalid:pin
    xfail_reason: By design, a request overrides a pin that it contradicts, with a warning.
    input:
      packages:
        - {name: plot, version: "3.1"}
      pinned_file: ["plot 1.5.*"]
      specs_to_add: [plot]
    error: {}

  - name: a pin with a build holds beside an unrelated install
    id: PIN24
    kind: solve
    tags: [core, pins]
    rule: pin
    description: >-
      The pin is written with two equals signs and a build, and the new tool 2 needs a later frame.
    provenance: {url: "https://github.com/conda/conda-libmamba-solver/issues/286"}
    input:
      packages:
        - {name: frame, version: "1.2", build: py39_0}
        - {name: frame, version: "1.3", build: py39_0}
        - {name: tool, version: "1", depends: [frame]}
        - {name: tool, version: "2", depends: ["frame >=1.3"]}
      prefix: [frame-1.2-py39_0]
      history_specs: [frame]
      pinned_file: ["frame==1.2=py39_0"]
      specs_to_add: [tool]
    output:
      includes: ["frame 1.2", "tool 1"]
