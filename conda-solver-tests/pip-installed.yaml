# Distributions that pip put into site-packages. With prefix_data_interoperability, which these
# cases turn on, conda reads them as installed records.
format_version: 1

sources:
  - &kept_specs
    node_id: docs/source/dev-guide/deep-dives/solver-state.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solver-state.md?plain=1#L103-L118
  - &installed_specs
    node_id: docs/source/dev-guide/deep-dives/solver-state.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solver-state.md?plain=1#L145-L164
  - &remove_specs
    node_id: conda/core/solve.py::Solver::_remove_specs
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/core/solve.py#L717-L777

tests:
  - name: a pip package survives an unrelated install
    id: PIP01
    kind: solve_for_diff
    tags: [conda-policy, pip-installed]
    description: It counts as requested, although the history lacks it.
    provenance: *kept_specs
    xfail_solvers:
      rattler: crash:TypeError
    xfail_reason: Crashes with a TypeError on a record that pip installed.
    input:
      packages: &channel
        - {name: python, version: "3.12.1"}
        - {name: tool, version: "1"}
        - {name: tool, version: "2"}
        - {name: parser, version: "2", depends: [python]}
        - {name: app, version: "1", depends: [python, "parser >=1"]}
      prefix: [python-3.12.1-0]
      pip_installed:
        - {name: parser, version: "1"}
      history_specs: [python]
      specs_to_add: [tool]
    output:
      link_precs: [tool-2-0]

  - name: a pip package meets a dependency
    id: PIP02
    kind: solve_for_diff
    tags: [conda-policy, pip-installed]
    description: The installed parser fits, so conda's own is not needed.
    provenance: *installed_specs
    xfail_solvers:
      rattler: crash:TypeError
    xfail_reason: Crashes with a TypeError on a record that pip installed.
    input:
      packages: *channel
      prefix: [python-3.12.1-0]
      pip_installed:
        - {name: parser, version: "1"}
      history_specs: [python]
      specs_to_add: [app]
    output:
      link_precs: [app-1-0]

  - name: a request can replace a pip package
    id: PIP03
    kind: solve
    tags: [conda-policy, pip-installed]
    description: Only the channel has a parser that is new enough.
    provenance: *installed_specs
    input:
      packages: *channel
      prefix: [python-3.12.1-0]
      pip_installed:
        - {name: parser, version: "1"}
      history_specs: [python]
      specs_to_add: ["parser>=2"]
    output:
      final_state: [python-3.12.1-0, "inline::parser-2-0"]

  - name: update-all keeps a package that only pip has
    id: PIP04
    kind: solve
    tags: [conda-policy, pip-installed]
    description: No channel offers private, and it is not dropped for that.
    provenance: *kept_specs
    xfail_solvers:
      rattler: crash:TypeError
    xfail_reason: Crashes with a TypeError on a record that pip installed.
    input:
      packages: *channel
      prefix: [python-3.12.1-0, tool-1-0]
      pip_installed:
        - {name: private, version: "1"}
      history_specs: [python, tool]
      update_modifier: update_all
    output:
      includes: [private, "tool 2"]

  - name: a pip package can be removed
    id: PIP05
    kind: solve
    tags: [conda-policy, pip-installed]
    description: Its files are listed in its RECORD, so conda can manage it.
    provenance: *remove_specs
    input:
      packages: *channel
      prefix: [python-3.12.1-0]
      pip_installed:
        - {name: private, version: "1"}
      history_specs: [python]
      specs_to_remove: [private]
    output:
      final_state: [python-3.12.1-0]

  - name: the name of a pip package is normalised
    id: PIP06
    kind: solve_for_diff
    tags: [conda-policy, pip-installed]
    description: conda reads my_parser as my-parser, which meets the dependency.
    provenance: *installed_specs
    xfail_solvers:
      rattler: crash:TypeError
    xfail_reason: Crashes with a TypeError on a record that pip installed.
    input:
      packages:
        - {name: python, version: "3.12.1"}
        - {name: app, version: "1", depends: [python, my-parser]}
      prefix: [python-3.12.1-0]
      history_specs: [python]
      pip_installed: [{name: my_parser, version: "1"}]
      specs_to_add: [app]
    output:
      link_precs: [app-1-0]
