# Which channel a package comes from, under flexible, strict and disabled priority.
format_version: 1

sources:
  - &test_channel_priority_1
    node_id: conda/testing/solver_helpers.py::SolverTests::test_channel_priority_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L969-L1003
  - &channel_order
    node_id: docs/source/user-guide/tasks/manage-channels.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/tasks/manage-channels.rst?plain=1#L26-L80
  - &test_unsat_channel_priority
    node_id: conda/testing/solver_helpers.py::SolverTests::test_unsat_channel_priority
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L1005-L1065
  - &channel_priority
    node_id: conda/base/context.py
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/base/context.py#L1569-L1581
  - &channel_spec
    node_id: docs/source/user-guide/tasks/manage-channels.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/tasks/manage-channels.rst?plain=1#L132-L145
  - &match_spec
    node_id: conda/models/match_spec.py::MatchSpec
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/models/match_spec.py#L193-L282
  - &test_channel_priority_churn_minimized
    node_id: tests/core/test_solve.py::test_channel_priority_churn_minimized
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L2808-L2846
  - &test_priority_1
    node_id: tests/core/test_solve.py::test_priority_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L2965-L3067
  - &installed_specs
    node_id: docs/source/dev-guide/deep-dives/solver-state.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solver-state.md?plain=1#L145-L164
  - &multichannels
    node_id: conda/base/context.py
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/base/context.py#L1670-L1682
  - &test_strict_custom_multichannel_allows_fallback_to_later_subchannel
    node_id: tests/core/test_solve.py::test_strict_custom_multichannel_allows_fallback_to_later_subchannel
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L2849-L2881

tests:
  - name: flexible priority puts the channel before the version
    id: PRIO01
    kind: solve
    tags: [conda-policy, channel-priority]
    description: Any lib of the first channel is better than any lib of the second.
    provenance: *test_channel_priority_1
    input:
      packages: &two
        - {name: lib, version: "1", channel: high}
        - {name: lib, version: "2", channel: low}
        - {name: app, version: "1", channel: low, depends: [lib]}
        - {name: modern, version: "1", channel: high, depends: ["lib >=2"]}
      channels: [high, low]
      channel_priority: flexible
      specs_to_add: [lib]
    output:
      final_state: ["high::lib-1-0"]

  - name: flexible priority ranks dependencies too
    id: PRIO02
    kind: solve
    tags: [conda-policy, channel-priority]
    description: app comes from the second channel, but its dependency need not.
    provenance: *channel_order
    input:
      packages: *two
      channels: [high, low]
      channel_priority: flexible
      specs_to_add: [app]
    output:
      final_state: ["high::lib-1-0", "low::app-1-0"]

  - name: the order of the list decides between equal records
    id: PRIO03
    kind: solve
    tags: [core, channel-priority]
    rule: swap
    description: Priority follows the list, and neither the alphabet nor the timestamp.
    provenance: *channel_order
    input:
      packages:
        - {name: lib, version: "1", channel: alpha, timestamp: 1700000000000}
        - {name: lib, version: "1", channel: omega, timestamp: 1600000000000}
      channels: [omega, alpha]
      channel_priority: flexible
      specs_to_add: [lib]
    output:
      final_state: ["omega::lib-1-0"]

  - name: flexible priority reaches down for a request
    id: PRIO04
    kind: solve
    tags: [core, channel-priority]
    rule: request
    description: The first record of the sorted list that matches is in the second channel.
    provenance: *channel_order
    input:
      packages: *two
      channels: [high, low]
      channel_priority: flexible
      specs_to_add: ["lib>=2"]
    output:
      final_state: ["low::lib-2-0"]

  - name: flexible priority reaches down for a dependency
    id: PRIO05
    kind: solve
    tags: [core, channel-priority]
    rule: dependency
    description: The first channel has lib, but none that modern accepts.
    provenance: *test_unsat_channel_priority
    input:
      packages: *two
      channels: [high, low]
      channel_priority: flexible
      specs_to_add: [modern]
    output:
      final_state: ["low::lib-2-0", "high::modern-1-0"]

  - name: strict priority takes the first channel that has the name
    id: PRIO06
    kind: solve
    tags: [core, channel-priority]
    rule: priority
    description: lib is in both channels, and app only in the second.
    provenance: *channel_priority
    input:
      packages: *two
      channels: [high, low]
      channel_priority: strict
      specs_to_add: [app]
    output:
      final_state: ["high::lib-1-0", "low::app-1-0"]

  - name: strict priority hides a dependency in a lower channel
    id: PRIO07
    kind: unsatisfiable
    tags: [core, channel-priority]
    rule: priority
    description: The first channel has a lib, so the one that modern needs is not considered.
    provenance: *test_unsat_channel_priority
    input:
      packages: *two
      channels: [high, low]
      channel_priority: strict
      specs_to_add: [modern]
    error:
      exception: UnsatisfiableError

  - name: strict priority hides a requested version in a lower channel
    id: PRIO08
    kind: unsatisfiable
    tags: [core, channel-priority]
    rule: priority
    description: Asking for the version does not bring it back into view.
    provenance: *channel_priority
    xfail_solvers:
      pixi: not-best:priority
      py-rattler: not-best:priority
    xfail_reason: Applies strict priority only among the records that match the request.
    input:
      packages: *two
      channels: [high, low]
      channel_priority: strict
      specs_to_add: ["lib=2"]
    error: {}

  - name: strict priority looks across subdirs
    id: PRIO09
    kind: solve
    tags: [core, channel-priority]
    rule: priority
    description: The noarch record gives the first channel the name, for every subdir.
    provenance: *channel_priority
    input:
      packages:
        - {name: lib, version: "1", channel: high, noarch: generic}
        - {name: lib, version: "2", channel: low}
      channels: [high, low]
      channel_priority: strict
      specs_to_add: [lib]
    output:
      final_state: ["high/noarch::lib-1-0"]

  - name: disabled priority puts the version before the channel
    id: PRIO10
    kind: solve
    tags: [core, channel-priority]
    rule: newest
    description: The newest lib wins, wherever it is.
    provenance: *test_channel_priority_1
    input:
      packages: *two
      channels: [high, low]
      channel_priority: disabled
      specs_to_add: [lib]
    output:
      final_state: ["low::lib-2-0"]

  - name: disabled priority puts the channel before the build number
    id: PRIO11
    kind: solve
    tags: [conda-policy, channel-priority]
    description: >-
      Build numbers of different channels are not comparable, so the channel breaks a tie of
      versions.
    provenance: *channel_order
    xfail_solvers: {rattler: other-answer}
    xfail_reason: Compares build numbers across channels.
    input:
      packages:
        - {name: lib, version: "1", channel: high}
        - {name: lib, version: "1", channel: low, build: "5", build_number: 5}
      channels: [high, low]
      channel_priority: disabled
      specs_to_add: [lib]
    output:
      final_state: ["high::lib-1-0"]

  - name: a request can name its channel
    id: PRIO12
    kind: solve
    tags: [core, channel-priority]
    cites: [CEP29-channel-group, CEP29-channel-name]
    description: The named channel wins over priority and version.
    provenance: *channel_spec
    input:
      packages:
        - {name: lib, version: "2", channel: high}
        - {name: lib, version: "1", channel: low}
      channels: [high, low]
      specs_to_add: ["low::lib"]
    output:
      final_state: ["low::lib-1-0"]

  - name: a named channel does not pass to dependencies
    id: PRIO13
    kind: solve
    tags: [core, channel-priority]
    rule: swap
    description: >-
      extra is not configured. It supplies app, and lib comes from the configured channel.
    provenance: *channel_spec
    input:
      packages:
        - {name: lib, version: "2", channel: main}
        - {name: lib, version: "1", channel: extra}
        - {name: app, version: "1", channel: extra, depends: [lib]}
      channels: [main]
      specs_to_add: ["extra::app"]
    output:
      final_state: ["main::lib-2-0", "extra::app-1-0"]

  - name: a named channel that lacks the package fails
    id: PRIO14
    kind: unsatisfiable
    tags: [core, channel-priority]
    cites: [CEP29-channel-group]
    description: Another channel has app, and is no substitute.
    provenance: *match_spec
    input:
      packages: *two
      channels: [high, low]
      specs_to_add: ["high::app"]
    error: {}

  - name: a new channel order moves only the request
    id: PRIO15
    kind: solve_for_diff
    tags: [conda-policy, channel-priority]
    description: >-
      Both packages came from the channel that is now second. The frozen dependency stays there.
    provenance: *test_channel_priority_churn_minimized
    input:
      packages:
        - {name: lib, version: "1", channel: old}
        - {name: app, version: "1", channel: old, depends: [lib]}
        - {name: lib, version: "1", channel: new}
        - {name: app, version: "2", channel: new, depends: [lib]}
      channels: [new, old]
      prefix: ["old::lib-1-0", "old::app-1-0"]
      history_specs: [app]
      specs_to_add: [app]
      update_modifier: freeze_installed
    output:
      unlink_precs: ["old::app-1-0"]
      link_precs: ["new::app-2-0"]

  - name: with priority off an installed package takes a newer version from below
    id: PRIO16
    kind: solve
    tags: [conda-policy, channel-priority]
    description: lib came from the first channel, and now its version decides.
    provenance: *test_priority_1
    input:
      packages: *two
      channels: [high, low]
      channel_priority: disabled
      prefix: ["high::lib-1-0"]
      history_specs: [lib]
      specs_to_add: [lib]
    output:
      final_state: ["low::lib-2-0"]

  - name: a package outlives the channel that it came from
    id: PRIO17
    kind: solve_for_diff
    tags: [conda-policy, channel-priority]
    description: The second channel is no longer configured, and nothing asks to change lib.
    provenance: *installed_specs
    input:
      packages:
        - {name: lib, version: "1", channel: high}
        - {name: lib, version: "2", channel: low}
        - {name: app, version: "1", channel: high, depends: [lib]}
      channels: [high]
      prefix: ["low::lib-2-0"]
      history_specs: [lib]
      specs_to_add: [app]
    output:
      link_precs: ["high::app-1-0"]

  - name: a multichannel stands for its members
    id: PRIO18
    kind: solve
    tags: [conda-policy, channel-priority]
    description: >-
      Each member supplies one package, and together they rank above the channel after them.
    provenance: *multichannels
    input:
      packages:
        - {name: app, version: "1", channel: first, depends: [lib]}
        - {name: lib, version: "1", channel: second}
        - {name: lib, version: "2", channel: last}
      multichannels: {team: [first, second]}
      channels: [team, last]
      channel_priority: strict
      specs_to_add: [app]
    output:
      final_state: ["second::lib-1-0", "first::app-1-0"]

  - name: strict priority treats a multichannel as one channel
    id: PRIO19
    kind: solve
    tags: [conda-policy, channel-priority]
    description: The first member has a lib, but does not hide the one in the second member.
    provenance: *test_strict_custom_multichannel_allows_fallback_to_later_subchannel
    xfail_solvers: {classic: refused, rattler: refused}
    xfail_reason: Lets one member of a multichannel hide another.
    input:
      packages:
        - {name: lib, version: "1", channel: first}
        - {name: lib, version: "2", channel: second}
      multichannels: {team: [first, second]}
      channels: [team]
      channel_priority: strict
      specs_to_add: ["lib=2"]
    output:
      final_state: ["second::lib-2-0"]

  - name: a request for a channel replaces its installed namesake
    id: PRIO20
    kind: solve
    tags: [core, channel-priority]
    rule: request
    cites: [CEP29-channel-group]
    description: The installed record has the same version and build, and is from the other channel.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/38"}
    xfail_solvers:
      libmamba: invalid:request
      micromamba: invalid:request
      mamba: invalid:request
    xfail_reason: Takes the installed record for its namesake in the requested channel.
    input:
      packages:
        - {name: lib, version: "1", channel: first}
        - {name: lib, version: "1", channel: second}
      channel_priority: disabled
      prefix: ["first::lib-1-0"]
      history_specs: [lib]
      specs_to_add: ["second::lib"]
    output:
      final_state: ["second::lib-1-0"]

  - name: an update keeps to the channel that it names
    id: PRIO21
    kind: solve
    tags: [core, channel-priority]
    rule: request
    cites: [CEP29-channel-group]
    description: The other channel is first and has the newest version.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/911"}
    input:
      packages:
        - {name: lib, version: "3", channel: other}
        - {name: lib, version: "1", channel: mine}
        - {name: lib, version: "2", channel: mine}
      channel_priority: disabled
      prefix: ["mine::lib-1-0"]
      history_specs: [lib]
      command: update
      specs_to_add: ["mine::lib"]
    output:
      includes: ["mine::lib"]

  - name: a request for a channel is not dropped when it cannot be met
    id: PRIO22
    kind: unsatisfiable
    tags: [core, channel-priority]
    rule: request
    description: app brings in a runtime anyway, and the named channel has none of that series.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/2226"}
    input:
      packages:
        - {name: runtime, version: "3.11", channel: first}
        - {name: app, version: "1", channel: first, depends: [runtime]}
        - {name: runtime, version: "3.8", channel: second}
      channel_priority: disabled
      specs_to_add: [app, "second::runtime=3.11"]
    error: {}

  - name: a multichannel can be named with a subdir
    id: PRIO23
    kind: solve
    tags: [conda-policy, channel-priority]
    description: The name stands for its member, with or without the subdir.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/2792"}
    xfail_solvers: {rattler: refused}
    xfail_reason: Does not expand a multichannel that is named with a subdir.
    input:
      packages:
        - {name: lib, version: "2", channel: other}
        - {name: lib, version: "1", channel: member}
      multichannels: {group: [member]}
      channels: [other, group]
      specs_to_add: ["group/linux-64::lib"]
    output:
      final_state: ["member::lib-1-0"]

  - name: strict priority hides a private package behind a public namesake
    id: PRIO24
    kind: unsatisfiable
    tags: [core, channel-priority]
    rule: priority
    description: The public helper is unrelated and too old, and its channel is first.
    provenance: {url: "https://github.com/prefix-dev/pixi/issues/3068"}
    input:
      packages:
        - {name: helper, version: "0.8", channel: public}
        - {name: helper, version: "2", channel: private}
        - {name: app, version: "1", channel: private, depends: ["helper >=2"]}
      channel_priority: strict
      specs_to_add: [app]
    error: {}
