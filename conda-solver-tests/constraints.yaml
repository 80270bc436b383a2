# The field "constrains" (run_constrained in a recipe) limits a package if it is there, and never
# brings it in.
format_version: 1

sources:
  - &run_constrained
    url: https://github.com/conda/conda-build/pull/3878
  - &installed_specs
    node_id: docs/source/dev-guide/deep-dives/solver-state.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solver-state.md?plain=1#L145-L164
  - &conda_10100
    url: https://github.com/conda/conda/issues/10100
  - &conda_9956
    url: https://github.com/conda/conda/issues/9956

tests:
  - name: a constraint installs nothing
    id: CON01
    kind: solve
    tags: [core, constraints]
    rule: constraint
    cites: [CEP34-constrains]
    description: Nothing depends on plugin.
    provenance: *run_constrained
    input:
      packages: &core
        - {name: core, version: "1", constrains: ["plugin <3"]}
        - {name: plugin, version: "1"}
        - {name: plugin, version: "2"}
        - {name: plugin, version: "3"}
      specs_to_add: [core]
    output:
      final_state: [core-1-0]

  - name: a constraint limits another request
    id: CON02
    kind: solve
    tags: [core, constraints]
    rule: constraint
    cites: [CEP34-constrains]
    description: With core in the environment, the best plugin is the newest below 3.
    provenance: *run_constrained
    input:
      packages: *core
      specs_to_add: [core, plugin]
    output:
      final_state: [core-1-0, plugin-2-0]
      ordered: false

  - name: a request against a constraint fails
    id: CON03
    kind: unsatisfiable
    tags: [core, constraints]
    rule: constraint
    cites: [CEP34-constrains]
    description: The only core forbids the requested plugin.
    provenance: *run_constrained
    input:
      packages: *core
      specs_to_add: [core, "plugin=3"]
    error:
      exception: UnsatisfiableError

  - name: an installed constraint limits a later install
    id: CON04
    kind: solve
    tags: [conda-policy, constraints]
    description: The constraint holds for as long as core is installed.
    provenance: *run_constrained
    input:
      packages: *core
      prefix: [core-1-0]
      history_specs: [core]
      specs_to_add: [plugin]
    output:
      final_state: [core-1-0, plugin-2-0]
      ordered: false

  - name: a new constraint downgrades an installed package
    id: CON05
    kind: solve_for_diff
    tags: [conda-policy, constraints]
    description: The history asks for any plugin, so it can move to make room.
    provenance: *run_constrained
    input:
      packages: *core
      prefix: [plugin-3-0]
      history_specs: [plugin]
      specs_to_add: [core]
    output:
      unlink_precs: [plugin-3-0]
      link_precs: [core-1-0, plugin-2-0]
      ordered: false

  - name: a constraint that is met changes nothing
    id: CON06
    kind: solve_for_diff
    tags: [conda-policy, constraints]
    description: plugin 1 is within the constraint, and nothing asks for its update.
    provenance: *installed_specs
    input:
      packages: *core
      prefix: [plugin-1-0]
      history_specs: [plugin]
      specs_to_add: [core]
    output:
      link_precs: [core-1-0]

  - name: a constraint of an absent package does not apply
    id: CON07
    kind: solve
    tags: [core, constraints]
    rule: constraint
    cites: [CEP34-constrains]
    description: core is in the channel but not in the environment.
    provenance: *run_constrained
    input:
      packages: *core
      specs_to_add: [plugin]
    output:
      final_state: [plugin-3-0]

  - name: a new constraint upgrades an installed package
    id: CON08
    kind: solve
    tags: [conda-policy, constraints]
    description: The installed plugin is too old for core, and the history wants it kept.
    provenance: *run_constrained
    input:
      packages:
        - {name: core, version: "1", constrains: ["plugin >=2"]}
        - {name: plugin, version: "1"}
        - {name: plugin, version: "2"}
      prefix: [plugin-1-0]
      history_specs: [plugin]
      specs_to_add: [core]
    output:
      final_state: [core-1-0, plugin-2-0]
      ordered: false

  - name: a constraint limits an indirect dependency
    id: CON09
    kind: solve
    tags: [core, constraints]
    rule: constraint
    cites: [CEP34-constrains]
    description: It does not matter that plugin comes in through app.
    provenance: *run_constrained
    input:
      packages:
        - {name: core, version: "1", constrains: ["plugin <2"]}
        - {name: app, version: "1", depends: [plugin]}
        - {name: plugin, version: "1"}
        - {name: plugin, version: "2"}
      specs_to_add: [core, app]
    output:
      final_state: [core-1-0, plugin-1-0, app-1-0]
      ordered: false

  - name: the constraint of a dependency limits a request
    id: CON10
    kind: solve
    tags: [core, constraints]
    rule: constraint
    cites: [CEP34-constrains]
    description: It does not matter that core comes in through app.
    provenance: *run_constrained
    input:
      packages:
        - {name: app, version: "1", depends: [core]}
        - {name: core, version: "1", constrains: ["plugin <2"]}
        - {name: plugin, version: "1"}
        - {name: plugin, version: "2"}
      specs_to_add: [app, plugin]
    output:
      final_state: [core-1-0, plugin-1-0, app-1-0]
      ordered: false

  - name: a constraint may name a package that no channel has
    id: CON11
    kind: solve
    tags: [core, constraints]
    rule: constraint
    cites: [CEP34-constrains]
    description: A constraint on an absent package is met.
    provenance: *run_constrained
    absent: [ghost]
    input:
      packages:
        - {name: core, version: "1", constrains: ["ghost >=2"]}
      specs_to_add: [core]
    output:
      final_state: [core-1-0]

  - name: the constraining package gives way
    id: CON12
    kind: solve
    tags: [core, constraints]
    rule: constraint
    cites: [CEP34-constrains]
    description: The request fixes plugin, so the version of core that allows it is taken.
    provenance: *run_constrained
    input:
      packages:
        - {name: core, version: "1"}
        - {name: core, version: "2", constrains: ["plugin >=2"]}
        - {name: plugin, version: "1"}
        - {name: plugin, version: "2"}
      specs_to_add: [core, "plugin=1"]
    output:
      final_state: [core-1-0, plugin-1-0]
      ordered: false

  - name: an impossible constraint makes two packages exclusive
    id: CON13
    kind: unsatisfiable
    tags: [core, constraints]
    rule: constraint
    cites: [CEP34-constrains]
    description: No version is below 0a0, which is how a fork keeps the original out.
    provenance: *run_constrained
    input:
      packages:
        - {name: fork, version: "1", constrains: ["original <0a0"]}
        - {name: original, version: "1"}
      specs_to_add: [fork, original]
    error:
      exception: UnsatisfiableError

  - name: a constraint can name a build
    id: CON14
    kind: solve
    tags: [core, constraints]
    rule: constraint
    cites: [CEP34-constrains]
    description: Only the first build of plugin matches the glob.
    provenance: *run_constrained
    input:
      packages:
        - {name: core, version: "1", constrains: ["plugin * *_cpu"]}
        - {name: plugin, version: "1", build: "0_cpu"}
        - {name: plugin, version: "1", build: "1_gpu", build_number: 1}
      specs_to_add: [core, plugin]
    output:
      final_state: [core-1-0, plugin-1-0_cpu]
      ordered: false

  - name: the constraints of two packages intersect
    id: CON15
    kind: solve
    tags: [core, constraints]
    rule: constraint
    cites: [CEP34-constrains]
    description: Each constraint removes one of the two newest versions.
    provenance: *run_constrained
    input:
      packages:
        - {name: left, version: "1", constrains: ["plugin <3"]}
        - {name: right, version: "1", constrains: ["plugin !=2"]}
        - {name: plugin, version: "1"}
        - {name: plugin, version: "2"}
        - {name: plugin, version: "3"}
      specs_to_add: [left, right, plugin]
    output:
      final_state: [left-1-0, right-1-0, plugin-1-0]
      ordered: false

  - name: constraints that contradict are harmless without their subject
    id: CON16
    kind: solve
    tags: [core, constraints]
    rule: constraint
    cites: [CEP34-constrains]
    description: No plugin could meet both, but none is wanted.
    provenance: *run_constrained
    input:
      packages:
        - {name: left, version: "1", constrains: ["plugin <2"]}
        - {name: right, version: "1", constrains: ["plugin >=2"]}
        - {name: plugin, version: "1"}
        - {name: plugin, version: "2"}
      specs_to_add: [left, right]
    output:
      final_state: [left-1-0, right-1-0]
      ordered: false

  - name: mutual constraints keep two packages in step
    id: CON17
    kind: solve
    tags: [core, constraints]
    rule: constraint
    cites: [CEP34-constrains]
    description: docs 1 is requested, and the two constrain each other to the same version.
    provenance: *run_constrained
    input:
      packages:
        - {name: tool, version: "1", constrains: ["docs 1"]}
        - {name: tool, version: "2", constrains: ["docs 2"]}
        - {name: docs, version: "1", constrains: ["tool 1"]}
        - {name: docs, version: "2", constrains: ["tool 2"]}
      specs_to_add: [tool, "docs=1"]
    output:
      final_state: [tool-1-0, docs-1-0]
      ordered: false

  - name: a constraint narrows a dependency on the same name
    id: CON18
    kind: solve
    tags: [core, constraints]
    rule: constraint
    cites: [CEP34-constrains]
    description: The dependency brings lib in, and the constraint rules out its newest version.
    provenance: *conda_10100
    input:
      packages:
        - {name: app, version: "1", depends: [lib], constrains: ["lib <2"]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
      specs_to_add: [app]
    output:
      final_state: [lib-1-0, app-1-0]
      ordered: false

  - name: two constraints on one name install nothing
    id: CON19
    kind: solve
    tags: [core, constraints]
    rule: constraint
    cites: [CEP34-constrains]
    description: Two optional requirements are still optional.
    provenance: *conda_9956
    xfail_solvers:
      classic: invalid:constraint
    xfail_reason: Merges the two constraints into a dependency, and keeps only the last.
    input:
      packages:
        - {name: core, version: "1", constrains: ["plugin !=2", "plugin !=3"]}
        - {name: plugin, version: "1"}
        - {name: plugin, version: "2"}
        - {name: plugin, version: "3"}
      specs_to_add: [core]
    output:
      final_state: [core-1-0]
