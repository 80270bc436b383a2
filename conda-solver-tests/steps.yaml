# Sequences of requests. Each starts from the result and the history of the one before it.
format_version: 1

sources:
  - &solver_inputs
    node_id: docs/source/dev-guide/deep-dives/solver-state.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solver-state.md?plain=1#L21-L35
  - &cep_43
    node_id: cep-0043.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0043.md?plain=1#L49-L73
  - &cep_44
    node_id: cep-0044.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0044.md?plain=1#L37-L51

tests:
  - name: install then update then remove
    id: STEP01
    kind: solve
    tags: [conda-policy, steps]
    description: >-
      Each step finds what the last one left. The updated app needs lib, and leaves with it.
    provenance: *solver_inputs
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: app, version: "1", depends: [lib]}
        - {name: tool, version: "1"}
      specs_to_add: [app, tool]
    output:
      final_state: [lib-1-0, app-1-0, tool-1-0]
      ordered: false
    steps:
      - input:
          packages: [{name: lib, version: "2"}, {name: app, version: "2", depends: [lib]}]
          command: update
          update_modifier: update_all
        output: {final_state: [lib-2-0, app-2-0, tool-1-0], ordered: false}
      - input: {specs_to_remove: [lib]}
        output: {final_state: [tool-1-0]}

  - name: a second update-all changes nothing
    id: STEP02
    kind: solve
    tags: [conda-policy, steps]
    description: >-
      The newest jdk needs an older sound, and the newest sound needs an older jdk. Either choice
      has to last.
    provenance: {url: "https://github.com/conda/conda-libmamba-solver/issues/445"}
    input:
      packages:
        - {name: sound, version: "1"}
        - {name: jdk, version: "11", depends: [sound]}
      specs_to_add: [jdk, sound]
    output:
      final_state: [sound-1-0, jdk-11-0]
      ordered: false
    steps:
      - input:
          packages: [{name: sound, version: "2"}, {name: jdk, version: "21", depends: ["sound <2"]}]
          command: update
          update_modifier: update_all
        output: {includes: [jdk, sound]}
      - input: {command: update, update_modifier: update_all}
        output: {link_precs: []}

  - name: update-all keeps a later noarch build
    id: STEP03
    kind: solve
    tags: [conda-policy, steps]
    description: The platform build has the lower number, so to take it would be a downgrade.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/1260"}
    input:
      packages:
        - {name: entry, version: "0.3", build: py39_2, build_number: 2}
        - {name: entry, version: "0.3", build: pyh_3, build_number: 3, noarch: generic}
      specs_to_add: [entry]
    output:
      final_state: [entry-0.3-pyh_3]
    steps:
      - input: {command: update, update_modifier: update_all}
        output: {link_precs: []}

  - name: a constraint from an earlier request still binds
    id: STEP04
    kind: solve
    tags: [core, steps]
    rule: constraint
    cites: [CEP34-constrains]
    description: >-
      The alias is installed and allows only its own version of toolkit, so it has to move or go.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/654"}
    input:
      packages:
        - {name: toolkit, version: "1"}
        - {name: toolkit, version: "3"}
        - {name: alias, version: "1", constrains: ["toolkit 1"]}
        - {name: alias, version: "3", constrains: ["toolkit 3"]}
        - {name: shell, version: "1", depends: ["toolkit <2"]}
      specs_to_add: [alias, toolkit]
    output:
      includes: [alias, toolkit]
    steps:
      - input: {specs_to_add: [shell]}
        output: {includes: [shell, "toolkit 1"], excludes: ["alias 3"]}

  - name: a refused request leaves no trace
    id: STEP05
    kind: solve
    tags: [core, steps]
    rule: request
    description: The impossible bound is not in the history when the third request is made.
    provenance: *solver_inputs
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: app, version: "1", depends: [lib]}
      specs_to_add: [lib]
    output:
      final_state: [lib-1-0]
    steps:
      - input: {specs_to_add: ["lib >=2"]}
        error: {}
      - input: {specs_to_add: [app]}
        output: {final_state: [lib-1-0, app-1-0], ordered: false}

  - name: a bound from an earlier request steers a later one
    id: STEP06
    kind: solve
    tags: [conda-policy, steps]
    description: The first request is history by the second, and rules out app 2.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/1034"}
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: app, version: "1", depends: [lib]}
        - {name: app, version: "2", depends: ["lib >=2"]}
      specs_to_add: ["lib <2"]
    output:
      final_state: [lib-1-0]
    steps:
      - input: {specs_to_add: [app]}
        output: {final_state: [lib-1-0, app-1-0], ordered: false}

  - name: a removal takes a bound out of the history
    id: STEP07
    kind: solve
    tags: [conda-policy, steps]
    description: After lib is removed, nothing remembers that it was held below 2.
    provenance: *solver_inputs
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: tool, version: "1"}
        - {name: app, version: "1", depends: [lib]}
      specs_to_add: ["lib <2", tool]
    output:
      final_state: [lib-1-0, tool-1-0]
      ordered: false
    steps:
      - input: {specs_to_remove: [lib]}
        output: {final_state: [tool-1-0]}
      - input: {specs_to_add: [app]}
        output: {final_state: [lib-2-0, tool-1-0, app-1-0], ordered: false}

  - name: a pin added later keeps a variant through update-all
    id: STEP08
    kind: solve
    tags: [core, steps]
    rule: pin
    description: A later build of the other variant appears, and the pin names only a build.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/776"}
    input:
      packages:
        - {name: blas, version: "3.9", build: "8_mkl", build_number: 8}
        - {name: array, version: "1", depends: [blas]}
      specs_to_add: [array, "blas=*=*mkl"]
    output:
      final_state: [blas-3.9-8_mkl, array-1-0]
      ordered: false
    steps:
      - input:
          packages: [{name: blas, version: "3.9", build: 9_openblas, build_number: 9}]
          pinned_file: ["blas[build=*mkl]"]
          command: update
          update_modifier: update_all
        output: {excludes: ["blas * *openblas"]}

  - name: a second prune with the same requests changes nothing
    id: STEP09
    kind: solve
    tags: [conda-policy, steps]
    description: A request that is met already is still a request.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/3209"}
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: app, version: "1", depends: [lib]}
      specs_to_add: [app]
    output:
      final_state: [lib-1-0, app-1-0]
      ordered: false
    steps:
      - input: {specs_to_add: [app], prune: true}
        output: {link_precs: []}

  - name: a group from an earlier request survives an update
    id: STEP10
    kind: solve
    tags: [conda-policy, steps]
    description: The history keeps the group, whose spec changes with the new version.
    provenance: *cep_44
    xfail_solvers: {rattler: refused}
    xfail_reason: Does not load a package that only a group of extras names.
    input:
      packages:
        - {name: chart, version: "1"}
        - {name: app, version: "1", extra_depends: {plot: [chart]}}
      specs_to_add: ['app[extras="plot"]']
    output:
      final_state: [chart-1-0, app-1-0]
      ordered: false
    steps:
      - input:
          packages: [{name: canvas, version: "1"}, {name: app, version: "2", extra_depends: {plot: [canvas]}}]
          command: update
          update_modifier: update_all
        output: {includes: ["app 2", canvas]}

  - name: a downgrade turns a condition on
    id: STEP11
    kind: solve
    tags: [core, steps]
    cites: [CEP43-true, CEP43-solution]
    description: app does not change in the second step, and may stay only if the backport comes in.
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
    steps:
      - input: {specs_to_add: ["runtime=3.10"]}
        output: {includes: ["runtime 3.10"]}
