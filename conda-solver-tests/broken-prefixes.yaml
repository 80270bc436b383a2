# Environments that break their own metadata, or that the channels no longer describe. An unrelated
# install may repair one or leave it, so those cases say only what must survive.
format_version: 1

sources:
  - &test_broken_install
    node_id: tests/core/test_solve.py::test_broken_install
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L1230-L1337
  - &inconsistent
    node_id: conda/core/solve.py::Solver::_find_inconsistent_packages
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/core/solve.py#L780-L823
  - &test_force_remove_1
    node_id: tests/core/test_solve.py::test_force_remove_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L875-L968
  - &update_flags
    node_id: conda/cli/helpers.py::add_parser_update_modifiers
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/cli/helpers.py#L419-L470
  - &remove_specs
    node_id: conda/core/solve.py::Solver::_remove_specs
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/core/solve.py#L717-L777
  - &kept_specs
    node_id: docs/source/dev-guide/deep-dives/solver-state.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solver-state.md?plain=1#L103-L118
  - &installed_specs
    node_id: docs/source/dev-guide/deep-dives/solver-state.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solver-state.md?plain=1#L145-L164
  - &test_solve_2
    node_id: tests/core/test_solve.py::test_solve_2
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L132-L208

tests:
  - name: an unrelated install succeeds beside a missing dependency
    id: BRK01
    kind: solve
    tags: [conda-policy, broken-prefixes]
    description: app lacks lib, which is no reason to refuse tool or to drop app.
    provenance: *test_broken_install
    input:
      packages: &stack
        - {name: app, version: "1", depends: ["lib 2"]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: tool, version: "1"}
      prefix: [app-1-0]
      history_specs: [app]
      specs_to_add: [tool]
    output:
      includes: [app, tool]

  - name: requesting the wrong dependency repairs it
    id: BRK02
    kind: solve
    tags: [conda-policy, broken-prefixes]
    description: The installed lib is not the one that app needs.
    provenance: *test_broken_install
    input:
      packages: *stack
      prefix: [lib-1-0, app-1-0]
      history_specs: [app]
      specs_to_add: ["lib=2"]
    output:
      final_state: [lib-2-0, app-1-0]

  - name: requesting a broken package brings its missing dependency
    id: BRK03
    kind: solve_for_diff
    tags: [conda-policy, broken-prefixes]
    description: app is installed already, but a request has to be met with all that it needs.
    provenance: *inconsistent
    xfail_solvers: {libmamba: other-answer}
    xfail_reason: Does not check the dependencies of a package that is installed already.
    input:
      packages: *stack
      prefix: [app-1-0]
      history_specs: [app]
      specs_to_add: [app]
    output:
      link_precs: [lib-2-0]

  - name: an empty request repairs a forced removal
    id: BRK04
    kind: solve
    tags: [conda-policy, broken-prefixes]
    description: lib was removed by force, and the history still asks for app.
    provenance: *test_force_remove_1
    xfail_solvers: {libmamba: other-answer}
    xfail_reason: Does not check the dependencies of a package that is installed already.
    input:
      packages: *stack
      prefix: [app-1-0]
      history_specs: [app]
    output:
      final_state: [lib-2-0, app-1-0]

  - name: update-all repairs a wrong dependency
    id: BRK05
    kind: solve
    tags: [conda-policy, broken-prefixes]
    description: lib 3 is too new for app, so the only consistent state has an older one.
    provenance: *update_flags
    xfail_solvers: {libmamba: other-answer}
    xfail_reason: Does not check the dependencies of a package that is installed already.
    input:
      packages:
        - {name: app, version: "1", depends: ["lib <3"]}
        - {name: lib, version: "2"}
        - {name: lib, version: "3"}
      prefix: [lib-3-0, app-1-0]
      history_specs: [app]
      update_modifier: update_all
    output:
      final_state: [lib-2-0, app-1-0]

  - name: a broken package can be removed
    id: BRK06
    kind: solve
    tags: [conda-policy, broken-prefixes]
    description: Taking app out makes the environment consistent.
    provenance: *remove_specs
    input:
      packages: *stack
      prefix: [app-1-0, tool-1-0]
      history_specs: [app, tool]
      specs_to_remove: [app]
    output:
      final_state: [tool-1-0]

  - name: a request repairs a broken constraint
    id: BRK07
    kind: solve
    tags: [conda-policy, broken-prefixes]
    description: The installed plugin is newer than core allows, and both are requested.
    provenance: *inconsistent
    input:
      packages:
        - {name: core, version: "1", constrains: ["plugin <2"]}
        - {name: plugin, version: "1"}
        - {name: plugin, version: "2"}
      prefix: [core-1-0, plugin-2-0]
      history_specs: [core, plugin]
      specs_to_add: [core, "plugin<2"]
    output:
      final_state: [core-1-0, plugin-1-0]
      ordered: false

  - name: a package that left the channel stays installed
    id: BRK08
    kind: solve_for_diff
    tags: [conda-policy, broken-prefixes]
    description: Only the prefix has a record of retired, and the history asks for it.
    provenance: *kept_specs
    input:
      packages:
        - {name: tool, version: "1"}
      prefix:
        - {name: retired, version: "1"}
      history_specs: [retired]
      specs_to_add: [tool]
    output:
      link_precs: [tool-1-0]

  - name: a package that left the channel still meets a dependency
    id: BRK09
    kind: solve
    tags: [core, broken-prefixes]
    rule: dependency
    cites: [CEP34-depends]
    description: Installed records are part of the index.
    provenance: *installed_specs
    input:
      packages:
        - {name: app, version: "1", depends: ["retired >=1"]}
      prefix:
        - {name: retired, version: "1"}
      history_specs: [retired]
      specs_to_add: [app]
    output:
      final_state: [retired-1-0, app-1-0]

  - name: a package that left the channel still limits its dependency
    id: BRK10
    kind: solve
    tags: [conda-policy, broken-prefixes]
    description: The dependency of retired is known from the prefix alone.
    provenance: *installed_specs
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: lib, version: "3"}
      prefix:
        - lib-1-0
        - {name: retired, version: "1", depends: ["lib <3"]}
      history_specs: [retired]
      specs_to_add: ["lib>=2"]
    output:
      final_state: [lib-2-0, retired-1-0]

  - name: update-all keeps a package that left the channel
    id: BRK11
    kind: solve
    tags: [conda-policy, broken-prefixes]
    description: There is nothing to update retired to, which does not hold tool back.
    provenance: *update_flags
    input:
      packages:
        - {name: tool, version: "1"}
        - {name: tool, version: "2"}
      prefix:
        - tool-1-0
        - {name: retired, version: "1"}
      history_specs: [retired, tool]
      update_modifier: update_all
    output:
      final_state: [retired-1-0, tool-2-0]
      ordered: false

  - name: patched repodata mends an installed record
    id: BRK12
    kind: solve_for_diff
    tags: [conda-policy, broken-prefixes]
    description: >-
      The installed app asks for a lib that does not exist. The channel has corrected that same
      record since.
    provenance: *inconsistent
    input:
      packages:
        - {name: app, version: "1", depends: [lib]}
        - {name: lib, version: "1"}
        - {name: tool, version: "1"}
      prefix:
        - lib-1-0
        - {name: app, version: "1", depends: ["lib >=9"]}
      history_specs: [app]
      specs_to_add: [tool]
    output:
      link_precs: [tool-1-0]

  - name: a record of another platform is replaced and not doubled
    id: BRK13
    kind: solve
    tags: [conda-policy, broken-prefixes]
    description: >-
      A backend that puts back what belongs to the broken app must not put the old lib beside the
      new one.
    provenance: *test_solve_2
    input:
      packages:
        - {name: app, version: "1", depends: [gui]}
        - {name: gui, version: "1"}
        - {name: lib, version: "2"}
        - {name: tool, version: "1", depends: ["lib >=2"]}
      prefix:
        - app-1-0
        - {name: lib, version: "1", subdir: osx-64}
      history_specs: [app]
      specs_to_add: [tool]
    output:
      includes: [app, tool, "lib 2"]
      excludes: ["lib 1"]
