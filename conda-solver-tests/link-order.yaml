# The order of an answer. Dependencies or a rule of conda fix each order here completely, and it
# runs against the alphabet.
format_version: 1

sources:
  - &solve_options
    node_id: conda/core/solve.py::Solver::solve_final_state
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/core/solve.py#L392-L427
  - &diff_order
    node_id: conda/core/solve.py::BaseSolver::solve_for_diff
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/core/solve.py#L279-L284
  - &special_order
    node_id: conda/models/prefix_graph.py::PrefixGraph::_toposort_prepare_graph
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/models/prefix_graph.py#L309-L334

tests:
  - name: a final state lists dependencies first
    id: ORD01
    kind: solve
    tags: [core, link-order]
    rule: order
    description: The state runs from roots to leaves.
    provenance: *solve_options
    input:
      packages: &chain
        - {name: app, version: "1", depends: ["mid 1"]}
        - {name: mid, version: "1", depends: ["root 1"]}
        - {name: root, version: "1"}
        - {name: app, version: "2", depends: ["mid 2"]}
        - {name: mid, version: "2", depends: ["root 2"]}
        - {name: root, version: "2"}
      specs_to_add: [app]
    output:
      final_state: [root-2-0, mid-2-0, app-2-0]

  - name: the longest path decides the place
    id: ORD02
    kind: solve_for_diff
    tags: [core, link-order]
    rule: order
    description: app needs root directly, but also through mid, so it comes after both.
    provenance: *diff_order
    input:
      packages:
        - {name: app, version: "1", depends: [root, mid]}
        - {name: mid, version: "1", depends: [root]}
        - {name: root, version: "1"}
      specs_to_add: [app, root]
    output:
      link_precs: [root-1-0, mid-1-0, app-1-0]

  - name: a removal unlinks dependants first
    id: ORD03
    kind: solve_for_diff
    tags: [conda-policy, link-order]
    description: Unlinking runs from leaves to roots, whatever the order of the prefix.
    provenance: *diff_order
    input:
      packages: *chain
      prefix: [mid-1-0, root-1-0, app-1-0]
      history_specs: [app]
      specs_to_remove: [root]
    output:
      unlink_precs: [app-1-0, mid-1-0, root-1-0]

  - name: each side of a diff follows its own dependencies
    id: ORD04
    kind: solve_for_diff
    tags: [conda-policy, link-order]
    description: The dependency between the two packages turns round in version 2.
    provenance: *diff_order
    input:
      packages:
        - {name: core, version: "1", depends: ["util 1"]}
        - {name: util, version: "1"}
        - {name: core, version: "2"}
        - {name: util, version: "2", depends: ["core 2"]}
      prefix: [util-1-0, core-1-0]
      history_specs: [core, util]
      specs_to_add: ["util=2"]
    output:
      unlink_precs: [core-1-0, util-1-0]
      link_precs: [core-2-0, util-2-0]

  - name: the order holds across a package that stays
    id: ORD05
    kind: solve_for_diff
    tags: [conda-policy, link-order]
    description: app reaches root only through mid, which is not linked again.
    provenance: *diff_order
    input:
      packages:
        - {name: app, version: "1", depends: [mid]}
        - {name: app, version: "2", depends: [mid]}
        - {name: mid, version: "1", depends: [root]}
        - {name: root, version: "1"}
        - {name: root, version: "2"}
      prefix: [root-1-0, mid-1-0, app-1-0]
      history_specs: [app]
      specs_to_add: ["app=2", "root=2"]
    output:
      unlink_precs: [app-1-0, root-1-0]
      link_precs: [root-2-0, app-2-0]

  - name: python comes before pip
    id: ORD06
    kind: solve_for_diff
    tags: [conda-policy, link-order]
    description: >-
      The setting makes them a cycle, which is always cut so that pip finds its interpreter.
    provenance: *special_order
    input:
      packages:
        - {name: python, version: "3.12.1"}
        - {name: pip, version: "24", noarch: python, depends: ["python >=3.8"]}
      add_pip: true
      specs_to_add: [python]
    output:
      link_precs: [python-3.12.1-0, pip-24-0]

  - name: pip keeps a dependency on any python
    id: ORD07
    kind: solve_for_diff
    tags: [conda-policy, link-order]
    description: The dependency has no version, and orders the two just the same.
    provenance: *special_order
    xfail_solvers: {libmamba: other-answer}
    xfail_reason: Drops a bare dependency of pip on python, and links pip first.
    input:
      packages:
        - {name: python, version: "3.12.1"}
        - {name: pip, version: "24", noarch: python, depends: [python]}
      add_pip: true
      specs_to_add: [pip]
    output:
      link_precs: [python-3.12.1-0, pip-24-0]

  - name: menuinst comes before other python packages
    id: ORD08
    kind: solve_for_diff
    tags: [conda-policy, link-order]
    description: >-
      app does not depend on menuinst, but may use it to make a shortcut while it is linked.
    provenance: *special_order
    input:
      packages:
        - {name: python, version: "3.12.1"}
        - {name: menuinst, version: "2", depends: [python]}
        - {name: app, version: "1", depends: [python]}
      specs_to_add: [app, menuinst]
    output:
      link_precs: [python-3.12.1-0, menuinst-2-0, app-1-0]
