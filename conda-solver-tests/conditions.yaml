# Dependencies and requests that count only under a condition (CEP 43).
format_version: 1

sources:
  - &cep_43
    node_id: cep-0043.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0043.md?plain=1#L49-L73

tests:
  - name: a dependency counts when its platform matches
    id: WHEN01
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-true, CEP43-virtual]
    description: __unix is present on Linux.
    provenance: *cep_43
    input:
      packages:
        - {name: shim, version: "1"}
        - {name: app, version: "1", depends: ['shim[when="__unix"]']}
      specs_to_add: [app]
    output:
      final_state: [shim-1-0, app-1-0]
      ordered: false

  - name: a dependency is dropped on another platform
    id: WHEN02
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-false, CEP43-virtual]
    description: __win is absent on Linux.
    provenance: *cep_43
    input:
      packages:
        - {name: shim, version: "1"}
        - {name: app, version: "1", depends: ['shim[when="__win"]']}
      specs_to_add: [app]
    output:
      final_state: [app-1-0]

  - name: a dropped dependency need not exist
    id: WHEN03
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-false]
    description: No channel of this platform has the package, and none has to.
    provenance: *cep_43
    absent: [winshim]
    input:
      packages:
        - {name: app, version: "1", depends: ['winshim[when="__win"]']}
      specs_to_add: [app]
    output:
      final_state: [app-1-0]

  - name: a true condition can make a request impossible
    id: WHEN04
    kind: unsatisfiable
    tags: [core, conditions]
    cites: [CEP43-true]
    description: The condition holds on this machine, and no shim is new enough.
    provenance: *cep_43
    input:
      packages:
        - {name: shim, version: "1"}
        - {name: app, version: "1", depends: ['shim[version=">=2",when="__unix"]']}
      specs_to_add: [app]
    error: {}

  - name: a dropped dependency does not limit its package
    id: WHEN05
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-false]
    description: lib is requested, and the bound on it counts only on Windows.
    provenance: *cep_43
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: app, version: "1", depends: ['lib[version="<2",when="__win"]']}
      specs_to_add: [app, lib]
    output:
      final_state: [lib-2-0, app-1-0]
      ordered: false

  - name: a condition holds for the version that is chosen
    id: WHEN06
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-true, CEP43-solution, CEP43-inner-specs]
    description: The old runtime is requested, so the backport is needed.
    provenance: *cep_43
    input:
      packages:
        - {name: runtime, version: "3.10"}
        - {name: runtime, version: "3.12"}
        - {name: backport, version: "1"}
        - {name: app, version: "1", depends: [runtime, 'backport[when="runtime<3.11"]']}
      specs_to_add: [app, "runtime=3.10"]
    output:
      final_state: [runtime-3.10-0, backport-1-0, app-1-0]
      ordered: false

  - name: a condition fails for a version that is only on offer
    id: WHEN07
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-false, CEP43-solution]
    description: The channel has an old runtime, and the solution does not.
    provenance: *cep_43
    input:
      packages:
        - {name: runtime, version: "3.10"}
        - {name: runtime, version: "3.12"}
        - {name: backport, version: "1"}
        - {name: app, version: "1", depends: [runtime, 'backport[when="runtime<3.11"]']}
      specs_to_add: [app, "runtime=3.12"]
    output:
      final_state: [runtime-3.12-0, app-1-0]
      ordered: false

  - name: a condition does not install its subject
    id: WHEN08
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-false, CEP43-solution]
    description: Nothing needs gui, so neither it nor the plugin for it comes in.
    provenance: *cep_43
    input:
      packages:
        - {name: gui, version: "1"}
        - {name: plugin, version: "1"}
        - {name: app, version: "1", depends: ['plugin[when="gui"]']}
      specs_to_add: [app]
    output:
      final_state: [app-1-0]

  - name: an indirect dependency makes a condition true
    id: WHEN09
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-true, CEP43-solution]
    description: Another request brings gui in, and app has no other tie to it.
    provenance: *cep_43
    input:
      packages:
        - {name: gui, version: "1"}
        - {name: plugin, version: "1"}
        - {name: viewer, version: "1", depends: [gui]}
        - {name: app, version: "1", depends: ['plugin[when="gui"]']}
      specs_to_add: [app, viewer]
    output:
      final_state: [gui-1-0, plugin-1-0, viewer-1-0, app-1-0]
      ordered: false

  - name: one conditional dependency can trigger another
    id: WHEN10
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-true, CEP43-solution]
    description: The first condition brings bridge in, which makes the second true.
    provenance: *cep_43
    input:
      packages:
        - {name: bridge, version: "1"}
        - {name: codec, version: "1"}
        - {name: app, version: "1", depends: ['codec[when="bridge"]', 'bridge[when="__unix"]']}
      specs_to_add: [app]
    output:
      final_state: [bridge-1-0, codec-1-0, app-1-0]
      ordered: false

  - name: a solver avoids a condition that it cannot meet
    id: WHEN11
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-true, CEP43-solution]
    description: With runtime 2, app would need a shim that does not exist.
    provenance: *cep_43
    input:
      packages:
        - {name: runtime, version: "1"}
        - {name: runtime, version: "2"}
        - {name: shim, version: "1"}
        - {name: app, version: "1", depends: [runtime, 'shim[version=">=2",when="runtime>=2"]']}
      specs_to_add: [app]
    output:
      final_state: [runtime-1-0, app-1-0]
      ordered: false

  - name: a condition can test the version of a virtual package
    id: WHEN12
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-virtual, CEP43-inner-specs]
    description: The driver meets the first condition and not the second.
    provenance: *cep_43
    input:
      packages:
        - {name: compat, version: "1"}
        - {name: fast, version: "1"}
        - name: app
          version: "1"
          depends: ['compat[when="__cuda<12"]', 'fast[when="__cuda>=12"]']
      override_cuda: "11.8"
      specs_to_add: [app]
    output:
      final_state: [compat-1-0, app-1-0]
      ordered: false

  - name: and needs both sides
    id: WHEN13
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-and]
    description: Both conditions begin with a side that holds.
    provenance: *cep_43
    input:
      packages:
        - {name: one, version: "1"}
        - {name: two, version: "1"}
        - name: app
          version: "1"
          depends: ['one[when="__unix and __linux"]', 'two[when="__unix and __win"]']
      specs_to_add: [app]
    output:
      final_state: [one-1-0, app-1-0]
      ordered: false

  - name: or needs one side
    id: WHEN14
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-or]
    description: Both conditions begin with a side that fails.
    provenance: *cep_43
    input:
      packages:
        - {name: one, version: "1"}
        - {name: two, version: "1"}
        - name: app
          version: "1"
          depends: ['one[when="__win or __linux"]', 'two[when="__win or __osx"]']
      specs_to_add: [app]
    output:
      final_state: [one-1-0, app-1-0]
      ordered: false

  - name: and binds tighter than or
    id: WHEN15
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-parentheses]
    description: Read from left to right, the condition would fail.
    provenance: *cep_43
    input:
      packages:
        - {name: shim, version: "1"}
        - {name: app, version: "1", depends: ['shim[when="__linux or __osx and __win"]']}
      specs_to_add: [app]
    output:
      final_state: [shim-1-0, app-1-0]
      ordered: false

  - name: parentheses group a condition
    id: WHEN16
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-parentheses]
    description: Without its parentheses, the condition would hold.
    provenance: *cep_43
    input:
      packages:
        - {name: shim, version: "1"}
        - {name: app, version: "1", depends: ['shim[when="(__linux or __osx) and __win"]']}
      specs_to_add: [app]
    output:
      final_state: [app-1-0]

  - name: a condition can name a build in brackets
    id: WHEN17
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-inner-specs]
    description: Each condition names the same package, and the build tells them apart.
    provenance: *cep_43
    xfail_solvers:
      pixi: invalid:dependency
    xfail_reason: Takes a condition on a build for false.
    input:
      packages:
        - {name: blas, version: "1", build: mkl}
        - {name: blas, version: "1", build: openblas, build_number: 1}
        - {name: tuner, version: "1"}
        - {name: threads, version: "1"}
        - name: app
          version: "1"
          depends: ['tuner[when="blas[build=mkl]"]', 'threads[when="blas[build=openblas]"]']
      specs_to_add: [app, "blas=1=mkl"]
    output:
      final_state: [blas-1-mkl, tuner-1-0, app-1-0]
      ordered: false

  - name: conditions choose between ranges of one package
    id: WHEN18
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-true, CEP43-false]
    description: The two ranges contradict, and only one counts.
    provenance: *cep_43
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - name: app
          version: "1"
          depends: ['lib[version="<2",when="__linux"]', 'lib[version=">=2",when="__win"]']
      specs_to_add: [app]
    output:
      final_state: [lib-1-0, app-1-0]
      ordered: false

  - name: a name that holds or is no operator
    id: WHEN19
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-or, CEP43-solution]
    description: The condition is the one name pandora, with both operators among its letters.
    provenance: *cep_43
    input:
      packages:
        - {name: pandora, version: "1"}
        - {name: shim, version: "1"}
        - {name: app, version: "1", depends: ['shim[when="pandora"]']}
      specs_to_add: [app, pandora]
    output:
      final_state: [pandora-1-0, shim-1-0, app-1-0]
      ordered: false

  - name: a request with a false condition is dropped
    id: WHEN20
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-false, CEP43-virtual]
    description: One list of requests can serve every platform.
    provenance: *cep_43
    input:
      packages:
        - {name: app, version: "1"}
        - {name: shim, version: "1"}
      specs_to_add: [app, 'shim[when="__win"]']
    output:
      final_state: [app-1-0]

  - name: a request can depend on another request
    id: WHEN21
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-true, CEP43-solution]
    description: The runtime is old, so the first range of lib counts and the second does not.
    provenance: *cep_43
    xfail_solvers:
      rattler: crash:ValueError
    xfail_reason: Crashes on two conditions for one package.
    input:
      packages:
        - {name: runtime, version: "3.9"}
        - {name: runtime, version: "3.12"}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
      specs_to_add: ["runtime=3.9", 'lib[version="<2",when="runtime<3.10"]', 'lib[version=">=2",when="runtime>=3.10"]']
    output:
      final_state: [runtime-3.9-0, lib-1-0]
      ordered: false

  - name: a later install makes an installed condition true
    id: WHEN22
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-true, CEP43-solution]
    description: app is installed, and may stay only if its plugin comes in with gui.
    provenance: *cep_43
    input:
      packages:
        - {name: gui, version: "1"}
        - {name: plugin, version: "1"}
        - {name: app, version: "1", depends: ['plugin[when="gui"]']}
      prefix: [app-1-0]
      history_specs: [app]
      specs_to_add: [gui]
    output:
      includes: [gui]

  - name: one noarch record serves three platforms
    id: WHEN23
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-virtual]
    description: The target is macOS, whatever machine solves.
    provenance: {url: "https://github.com/conda/rattler/issues/1917"}
    input:
      packages:
        - {name: for-linux, version: "1"}
        - {name: for-osx, version: "1"}
        - {name: for-win, version: "1"}
        - name: app
          version: "1"
          depends: ['for-linux[when="__linux"]', 'for-osx[when="__osx"]', 'for-win[when="__win"]']
          noarch: generic
      subdirs: [osx-arm64, noarch]
      specs_to_add: [app]
    output:
      final_state: [for-osx-1-0, app-1-0]
      ordered: false
