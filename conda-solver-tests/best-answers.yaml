# One case for each rule on the best answer. Each expects only success, so the rule alone decides.
format_version: 1

sources:
  - &best_solution
    node_id: docs/source/dev-guide/deep-dives/solvers.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solvers.md?plain=1#L444-L466

tests:
  - name: a single request gets its newest possible version
    id: BEST01
    kind: solve
    tags: [core, best-answers]
    rule: newest
    description: app 3 is impossible. app 2 needs the older lib, and is still better than app 1.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/848"}
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: app, version: "1", depends: [lib]}
        - {name: app, version: "2", depends: ["lib <2"]}
        - {name: app, version: "3", depends: ["lib >=3"]}
      specs_to_add: [app]
    output: {}

  - name: a rejected record holds nothing back
    id: BEST02
    kind: solve
    tags: [core, best-answers]
    rule: swap
    description: Only the old front wants codec 1, and that front is not chosen.
    provenance: {origin: fuzz, backend: classic}
    xfail_solvers:
      classic: not-best:swap
    xfail_reason: Takes an older dependency for the sake of a record that it does not choose.
    input:
      packages:
        - {name: front, version: "2", depends: ["codec ==1", bridge]}
        - {name: front, version: "3"}
        - {name: bridge, version: "1", depends: ["store >=1"]}
        - {name: store, version: "3", depends: [codec]}
        - {name: codec, version: "1"}
        - {name: codec, version: "2"}
      specs_to_add: ["front >=1", store]
    output: {}

  - name: a dead end leaves nothing behind
    id: BEST03
    kind: solve
    tags: [core, best-answers]
    rule: needless
    description: helper is needed only by app 2, which cannot be installed.
    provenance: *best_solution
    input:
      packages:
        - {name: helper, version: "1"}
        - {name: lib, version: "1"}
        - {name: app, version: "1", depends: [lib]}
        - {name: app, version: "2", depends: [helper, "lib >=2"]}
      specs_to_add: [app]
    output: {}

  - name: a package above a cycle waits for it
    id: BEST04
    kind: solve_for_diff
    tags: [core, best-answers]
    rule: order
    description: app is outside the cycle, so nothing forces it before what it needs.
    provenance: {url: "https://github.com/conda/conda/issues/7115"}
    xfail_solvers:
      classic: not-best:order
      libmamba: not-best:order
      rattler: not-best:order
    xfail_reason: Once it meets a cycle, links packages outside it before their dependencies.
    input:
      packages:
        - {name: app, version: "1", depends: [left]}
        - {name: left, version: "1", depends: [right]}
        - {name: right, version: "1", depends: [left]}
      specs_to_add: [app]
    output: {}

  - name: a cycle waits for the cycle below it
    id: BEST05
    kind: solve_for_diff
    tags: [core, best-answers]
    rule: order
    description: >-
      Each pair has no right order within itself, and the lower pair can come first as a whole.
    provenance: {url: "https://github.com/conda/conda/issues/7115"}
    xfail_solvers:
      classic: not-best:order
      libmamba: not-best:order
      rattler: not-best:order
    xfail_reason: Once it meets a cycle, links packages outside it before their dependencies.
    input:
      packages:
        - {name: a-one, version: "1", depends: [a-two]}
        - {name: a-two, version: "1", depends: [a-one, z-one]}
        - {name: z-one, version: "1", depends: [z-two]}
        - {name: z-two, version: "1", depends: [z-one]}
      specs_to_add: [a-one]
    output: {}

  - name: dependencies are linked first whatever their names
    id: BEST06
    kind: solve_for_diff
    tags: [core, best-answers]
    rule: order
    description: The alphabet runs against the dependencies.
    provenance: {url: "https://github.com/conda/conda/issues/387"}
    input:
      packages:
        - {name: a-top, version: "1", depends: [m-middle]}
        - {name: m-middle, version: "1", depends: [z-base]}
        - {name: z-base, version: "1"}
      specs_to_add: [a-top]
    output: {}

  - name: strict priority holds for a dependency
    id: BEST07
    kind: solve
    tags: [core, best-answers]
    rule: priority
    description: >-
      The second channel has the request and a newer lib, and the first channel has a lib that fits.
    provenance: {url: "https://github.com/prefix-dev/pixi/issues/1532"}
    input:
      packages:
        - {name: lib, version: "1", channel: first}
        - {name: lib, version: "2", channel: second}
        - {name: app, version: "1", channel: second, depends: [lib]}
      channel_priority: strict
      specs_to_add: [app]
    output: {}
