# Selecting a variant by its flags (CEP 45).
format_version: 1

sources:
  - &cep_45
    node_id: cep-0045.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0045.md?plain=1#L36-L52

tests:
  - name: a flag selects a variant
    id: FLAG01
    kind: solve
    tags: [core, flags]
    cites: [CEP45-select, CEP45-record]
    description: The build without the flag has the higher number.
    provenance: *cep_45
    input:
      packages:
        - {name: lib, version: "1", build: a_0, flags: [cuda]}
        - {name: lib, version: "1", build: b_1, build_number: 1, flags: [cpu]}
      specs_to_add: ['lib[flags="cuda"]']
    output:
      final_state: [lib-1-a_0]

  - name: flags do not count unless they are asked for
    id: FLAG02
    kind: solve
    tags: [core, flags]
    rule: swap
    cites: [CEP45-all]
    description: A flag is no penalty, unlike a tracked feature.
    provenance: *cep_45
    input:
      packages:
        - {name: lib, version: "1", build: a_0}
        - {name: lib, version: "1", build: b_1, build_number: 1, flags: [cuda]}
      specs_to_add: [lib]
    output:
      final_state: [lib-1-b_1]

  - name: every flag of a list is needed
    id: FLAG03
    kind: solve
    tags: [core, flags]
    cites: [CEP45-all, CEP45-select]
    description: Each later build has one of the two flags.
    provenance: *cep_45
    input:
      packages:
        - {name: lib, version: "1", build: a_0, flags: [cuda, release]}
        - {name: lib, version: "1", build: b_1, build_number: 1, flags: [cuda]}
        - {name: lib, version: "1", build: c_2, build_number: 2, flags: [release]}
      specs_to_add: ["lib[flags=[cuda,release]]"]
    output:
      final_state: [lib-1-a_0]

  - name: a record may have more flags than are asked for
    id: FLAG04
    kind: solve
    tags: [core, flags]
    cites: [CEP45-all]
    description: The spec lists a subset, and the newest match wins over the closest.
    provenance: *cep_45
    input:
      packages:
        - {name: lib, version: "1", flags: [cuda]}
        - {name: lib, version: "2", flags: [release, cuda]}
        - {name: lib, version: "3", flags: [release]}
      specs_to_add: ["lib[flags=[cuda]]"]
    output:
      final_state: [lib-2-0]

  - name: a record without flags does not match a flag
    id: FLAG05
    kind: unsatisfiable
    tags: [core, flags]
    cites: [CEP45-all]
    description: Unlike an unknown group of extras, a missing flag rules the record out.
    provenance: *cep_45
    absent: [cuda]
    input:
      packages:
        - {name: lib, version: "1"}
      specs_to_add: ['lib[flags="cuda"]']
    error: {}

  - name: a flag may have a value
    id: FLAG06
    kind: solve
    tags: [core, flags]
    cites: [CEP45-record]
    description: The key is the same in both builds.
    provenance: *cep_45
    input:
      packages:
        - {name: lib, version: "1", build: a_0, flags: ["blas:mkl"]}
        - {name: lib, version: "1", build: b_1, build_number: 1, flags: ["blas:openblas"]}
      specs_to_add: ['lib[flags=["blas:mkl"]]']
    output:
      final_state: [lib-1-a_0]

  - name: a key alone does not match a flag with a value
    id: FLAG07
    kind: solve
    tags: [core, flags]
    cites: [CEP45-all]
    description: cuda and cuda:12 are different flags.
    provenance: *cep_45
    input:
      packages:
        - {name: lib, version: "1", flags: [cuda]}
        - {name: lib, version: "2", flags: ["cuda:12"]}
      specs_to_add: ["lib[flags=[cuda]]"]
    output:
      final_state: [lib-1-0]

  - name: a star matches any value of a flag
    id: FLAG08
    kind: solve
    tags: [core, flags]
    cites: [CEP45-glob]
    description: The newer record has the key without a value.
    provenance: *cep_45
    input:
      packages:
        - {name: lib, version: "1", flags: ["blas:mkl"]}
        - {name: lib, version: "2", flags: [blas]}
      specs_to_add: ['lib[flags=["blas:*"]]']
    output:
      final_state: [lib-1-0]

  - name: a dependency can ask for a flag
    id: FLAG09
    kind: solve
    tags: [core, flags]
    cites: [CEP45-select]
    description: The request names no flag, and app does.
    provenance: *cep_45
    xfail_solvers:
      rattler: not-best:order
    xfail_reason: Orders by conda's own matching, which misses this dependency.
    input:
      packages:
        - {name: lib, version: "1", build: a_0, flags: [cuda]}
        - {name: lib, version: "1", build: b_1, build_number: 1, flags: [cpu]}
        - {name: app, version: "1", depends: ["lib[flags=[cuda]]"]}
      specs_to_add: [app]
    output:
      final_state: [lib-1-a_0, app-1-0]
      ordered: false

  - name: flags that no one record has together are refused
    id: FLAG10
    kind: unsatisfiable
    tags: [core, flags]
    cites: [CEP45-all]
    description: Each dependant has a match of its own, and an environment holds one lib.
    provenance: *cep_45
    input:
      packages:
        - {name: lib, version: "1", build: a_0, flags: [cuda]}
        - {name: lib, version: "1", build: b_1, build_number: 1, flags: [cpu]}
        - {name: trainer, version: "1", depends: ["lib[flags=[cuda]]"]}
        - {name: server, version: "1", depends: ["lib[flags=[cpu]]"]}
      specs_to_add: [trainer, server]
    error: {}

  - name: a constraint can ask for a flag
    id: FLAG11
    kind: solve
    tags: [core, flags]
    cites: [CEP45-select, CEP34-constrains]
    description: app does not need lib, and allows only its release build.
    provenance: *cep_45
    input:
      packages:
        - {name: lib, version: "1", build: a_0, flags: [release]}
        - {name: lib, version: "1", build: b_1, build_number: 1, flags: [debug]}
        - {name: app, version: "1", constrains: ["lib[flags=[release]]"]}
      specs_to_add: [app, lib]
    output:
      final_state: [lib-1-a_0, app-1-0]
      ordered: false

  - name: a flag replaces an installed variant
    id: FLAG12
    kind: solve
    tags: [core, flags]
    cites: [CEP45-all]
    description: The installed record has the name and the version, and lacks the flag.
    provenance: *cep_45
    input:
      packages:
        - {name: lib, version: "1", build: a_0, flags: [cuda]}
        - {name: lib, version: "1", build: b_1, build_number: 1, flags: [cpu]}
      prefix: [lib-1-b_1]
      history_specs: [lib]
      specs_to_add: ["lib[flags=[cuda]]"]
    output:
      final_state: [lib-1-a_0]
