# Optional groups of dependencies (CEP 44).
format_version: 1

sources:
  - &cep_44
    node_id: cep-0044.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0044.md?plain=1#L37-L51

tests:
  - name: a group that nobody selects adds nothing
    id: EXT01
    kind: solve
    tags: [core, extras]
    cites: [CEP44-union]
    description: The record has a group, and the request does not name it.
    provenance: *cep_44
    input:
      packages:
        - {name: chart, version: "1"}
        - {name: app, version: "1", extra_depends: {plot: [chart]}}
      specs_to_add: [app]
    output:
      final_state: [app-1-0]

  - name: a selected group joins the dependencies
    id: EXT02
    kind: solve
    tags: [core, extras]
    cites: [CEP44-union, CEP44-select]
    description: The plain dependency stays, and the other group stays out.
    provenance: *cep_44
    xfail_solvers: {rattler: refused}
    xfail_reason: Does not load a package that only a group of extras names.
    input:
      packages:
        - {name: base, version: "1"}
        - {name: chart, version: "1"}
        - {name: driver, version: "1"}
        - {name: app, version: "1", depends: [base], extra_depends: {plot: [chart], sql: [driver]}}
      specs_to_add: ['app[extras="plot"]']
    output:
      final_state: [base-1-0, chart-1-0, app-1-0]
      ordered: false

  - name: a list selects several groups
    id: EXT03
    kind: solve
    tags: [core, extras]
    cites: [CEP44-list, CEP44-select]
    description: Two of the three groups are named.
    provenance: *cep_44
    xfail_solvers: {rattler: refused}
    xfail_reason: Does not load a package that only a group of extras names.
    input:
      packages:
        - {name: chart, version: "1"}
        - {name: driver, version: "1"}
        - {name: lint, version: "1"}
        - {name: app, version: "1", extra_depends: {plot: [chart], sql: [driver], dev: [lint]}}
      specs_to_add: ["app[extras=[plot,sql]]"]
    output:
      final_state: [chart-1-0, driver-1-0, app-1-0]
      ordered: false

  - name: the names in a list may be quoted
    id: EXT04
    kind: solve
    tags: [core, extras]
    cites: [CEP44-list]
    description: The quotes are no part of the names.
    provenance: *cep_44
    xfail_solvers: {rattler: refused}
    xfail_reason: Does not load a package that only a group of extras names.
    input:
      packages:
        - {name: chart, version: "1"}
        - {name: driver, version: "1"}
        - {name: app, version: "1", extra_depends: {plot: [chart], sql: [driver]}}
      specs_to_add: ['app[extras=["plot", "sql"]]']
    output:
      final_state: [chart-1-0, driver-1-0, app-1-0]
      ordered: false

  - name: spaces around the name of a group are ignored
    id: EXT05
    kind: solve
    tags: [core, extras]
    cites: [CEP44-spaces]
    description: The spaces are inside the quotes, and are dropped all the same.
    provenance: *cep_44
    xfail_solvers: {rattler: refused}
    xfail_reason: Does not load a package that only a group of extras names.
    input:
      packages:
        - {name: chart, version: "1"}
        - {name: app, version: "1", extra_depends: {plot: [chart]}}
      specs_to_add: ['app[extras=" plot "]']
    output:
      final_state: [chart-1-0, app-1-0]
      ordered: false

  - name: the name of a group may hold punctuation
    id: EXT06
    kind: solve
    tags: [core, extras]
    cites: [CEP44-names]
    description: The name has each of the four marks that are allowed.
    provenance: *cep_44
    xfail_solvers: {rattler: refused}
    xfail_reason: Does not load a package that only a group of extras names.
    input:
      packages:
        - {name: chart, version: "1"}
        - {name: app, version: "1", extra_depends: {c++_v1.2-x: [chart]}}
      specs_to_add: ['app[extras="c++_v1.2-x"]']
    output:
      final_state: [chart-1-0, app-1-0]
      ordered: false

  - name: a hyphen and an underscore name different groups
    id: EXT07
    kind: solve
    tags: [core, extras]
    cites: [CEP44-literal]
    description: Python's packaging would take them for one name.
    provenance: *cep_44
    xfail_solvers: {rattler: refused}
    xfail_reason: Does not load a package that only a group of extras names.
    input:
      packages:
        - {name: one, version: "1"}
        - {name: two, version: "1"}
        - {name: app, version: "1", extra_depends: {dev-tools: [one], dev_tools: [two]}}
      specs_to_add: ['app[extras="dev_tools"]']
    output:
      final_state: [two-1-0, app-1-0]
      ordered: false

  - name: a group that a record lacks is no error
    id: EXT08
    kind: solve
    tags: [core, extras]
    cites: [CEP44-unknown]
    description: The record has no groups at all.
    provenance: {url: "https://github.com/conda/rattler/pull/1542"}
    absent: [plot]
    input:
      packages:
        - {name: app, version: "1"}
      specs_to_add: ['app[extras="plot"]']
    output:
      final_state: [app-1-0]

  - name: a group does not hold a package at the version that has it
    id: EXT09
    kind: solve
    tags: [core, extras]
    rule: newest
    cites: [CEP44-unknown]
    description: Version 2 dropped the group, and still matches the request.
    provenance: *cep_44
    input:
      packages:
        - {name: chart, version: "1"}
        - {name: app, version: "1", extra_depends: {plot: [chart]}}
        - {name: app, version: "2"}
      specs_to_add: ['app[extras="plot"]']
    output:
      final_state: [app-2-0]

  - name: a group narrows a plain dependency
    id: EXT10
    kind: solve
    tags: [core, extras]
    cites: [CEP44-union]
    description: Both specs on chart apply.
    provenance: *cep_44
    input:
      packages:
        - {name: chart, version: "1"}
        - {name: chart, version: "2"}
        - {name: app, version: "1", depends: [chart], extra_depends: {legacy: ["chart <2"]}}
      specs_to_add: ['app[extras="legacy"]']
    output:
      final_state: [chart-1-0, app-1-0]
      ordered: false

  - name: a group that cannot be met rules out its version
    id: EXT11
    kind: solve
    tags: [core, extras]
    cites: [CEP44-union]
    description: The group of version 2 needs a chart that does not exist.
    provenance: *cep_44
    xfail_solvers: {rattler: refused}
    xfail_reason: Does not load a package that only a group of extras names.
    input:
      packages:
        - {name: chart, version: "1"}
        - {name: app, version: "1", extra_depends: {plot: [chart]}}
        - {name: app, version: "2", extra_depends: {plot: ["chart >=2"]}}
      specs_to_add: ['app[extras="plot"]']
    output:
      final_state: [chart-1-0, app-1-0]
      ordered: false

  - name: groups that contradict are refused
    id: EXT12
    kind: unsatisfiable
    tags: [core, extras]
    cites: [CEP44-union, CEP44-list]
    description: Each group alone can be met.
    provenance: *cep_44
    input:
      packages:
        - {name: chart, version: "1"}
        - {name: chart, version: "2"}
        - {name: app, version: "1", extra_depends: {old: ["chart <2"], new: ["chart >=2"]}}
      specs_to_add: ["app[extras=[old,new]]"]
    error: {}

  - name: a dependency can select a group
    id: EXT13
    kind: solve
    tags: [core, extras]
    cites: [CEP44-union, CEP44-select]
    description: The request names no group, and suite does.
    provenance: *cep_44
    xfail_solvers: {rattler: refused}
    xfail_reason: Does not load a package that only a group of extras names.
    input:
      packages:
        - {name: chart, version: "1"}
        - {name: app, version: "1", extra_depends: {plot: [chart]}}
        - {name: suite, version: "1", depends: ["app[extras=[plot]]"]}
      specs_to_add: [suite]
    output:
      final_state: [chart-1-0, app-1-0, suite-1-0]
      ordered: false

  - name: the groups of two dependants add up
    id: EXT14
    kind: solve
    tags: [core, extras]
    cites: [CEP44-union]
    description: One record of app serves both.
    provenance: *cep_44
    xfail_solvers: {rattler: refused}
    xfail_reason: Does not load a package that only a group of extras names.
    input:
      packages:
        - {name: chart, version: "1"}
        - {name: driver, version: "1"}
        - {name: app, version: "1", extra_depends: {plot: [chart], sql: [driver]}}
        - {name: viewer, version: "1", depends: ["app[extras=[plot]]"]}
        - {name: loader, version: "1", depends: ["app[extras=[sql]]"]}
      specs_to_add: [viewer, loader]
    output:
      final_state: [chart-1-0, driver-1-0, app-1-0, viewer-1-0, loader-1-0]
      ordered: false

  - name: a group can select other groups of its own package
    id: EXT15
    kind: solve
    tags: [core, extras]
    cites: [CEP44-union]
    description: The group all is defined by the others, as many Python projects do.
    provenance: *cep_44
    xfail_solvers: {rattler: refused}
    xfail_reason: Does not load a package that only a group of extras names.
    input:
      packages:
        - {name: chart, version: "1"}
        - {name: app, version: "1", extra_depends: {plot: [chart], all: ["app[extras=[plot]]"]}}
      specs_to_add: ['app[extras="all"]']
    output:
      final_state: [chart-1-0, app-1-0]
      ordered: false

  - name: a group does not pass to dependencies
    id: EXT16
    kind: solve
    tags: [core, extras]
    cites: [CEP44-union]
    description: lib has a group of the same name, and nothing selects it.
    provenance: *cep_44
    xfail_solvers: {rattler: refused}
    xfail_reason: Does not load a package that only a group of extras names.
    input:
      packages:
        - {name: chart, version: "1"}
        - {name: lint, version: "1"}
        - {name: lib, version: "1", extra_depends: {plot: [lint]}}
        - {name: app, version: "1", depends: [lib], extra_depends: {plot: [chart]}}
      specs_to_add: ['app[extras="plot"]']
    output:
      final_state: [chart-1-0, lib-1-0, app-1-0]
      ordered: false

  - name: a group can hold conditions
    id: EXT17
    kind: solve
    tags: [core, extras]
    cites: [CEP44-union, CEP43-virtual]
    description: The group is selected, and only one of its two specs counts on Linux.
    provenance: *cep_44
    xfail_solvers: {rattler: refused}
    xfail_reason: Does not load a package that only a group of extras names.
    input:
      packages:
        - {name: x11, version: "1"}
        - {name: gdi, version: "1"}
        - name: app
          version: "1"
          extra_depends: {gui: ['x11[when="__linux"]', 'gdi[when="__win"]']}
      specs_to_add: ['app[extras="gui"]']
    output:
      final_state: [x11-1-0, app-1-0]
      ordered: false

  - name: a group can be added to an installed package
    id: EXT18
    kind: solve
    tags: [core, extras]
    cites: [CEP44-union]
    description: >-
      The installed record matches the name and stays, and the request is not met until chart is
      there.
    provenance: *cep_44
    xfail_solvers: {rattler: refused}
    xfail_reason: Does not load a package that only a group of extras names.
    input:
      packages:
        - {name: chart, version: "1"}
        - {name: app, version: "1", extra_depends: {plot: [chart]}}
      prefix: [app-1-0]
      history_specs: [app]
      specs_to_add: ['app[extras="plot"]']
    output:
      final_state: [chart-1-0, app-1-0]
      ordered: false
