# What a refusal says. Wording is each backend's own, so these cases ask for the exception, the
# chains that lead to the conflict, and names that must or must not appear.
format_version: 1

sources:
  - &test_nonexistent
    node_id: conda/testing/solver_helpers.py::SolverTests::test_nonexistent
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L601-L605
  - &test_nonexistent_deps
    node_id: conda/testing/solver_helpers.py::SolverTests::test_nonexistent_deps
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L659-L799
  - &test_unsat_missing_dep
    node_id: conda/testing/solver_helpers.py::SolverTests::test_unsat_missing_dep
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L585-L599
  - &test_unsat_simple
    node_id: conda/testing/solver_helpers.py::SolverTests::test_unsat_simple
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L384-L399
  - &test_solve_msgs_exclude_vp
    node_id: tests/core/test_solve.py::test_solve_msgs_exclude_vp
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L238-L251
  - &test_unsat_shortest_chain_1
    node_id: conda/testing/solver_helpers.py::SolverTests::test_unsat_shortest_chain_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L407-L431
  - &test_unsat_shortest_chain_2
    node_id: conda/testing/solver_helpers.py::SolverTests::test_unsat_shortest_chain_2
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L433-L457
  - &test_unsat_shortest_chain_3
    node_id: conda/testing/solver_helpers.py::SolverTests::test_unsat_shortest_chain_3
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L459-L484
  - &test_unsat_shortest_chain_4
    node_id: conda/testing/solver_helpers.py::SolverTests::test_unsat_shortest_chain_4
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L486-L506
  - &test_unsat_chain
    node_id: conda/testing/solver_helpers.py::SolverTests::test_unsat_chain
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L508-L528
  - &test_unsat_expand_single
    node_id: conda/testing/solver_helpers.py::SolverTests::test_unsat_expand_single
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L567-L583
  - &test_downgrade_python_prevented_with_sane_message
    node_id: tests/core/test_solve.py::test_downgrade_python_prevented_with_sane_message
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3418-L3507
  - &test_no_channels_error
    node_id: tests/core/test_solve.py::test_no_channels_error
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L4040-L4063

tests:
  - name: an unknown name is not found
    id: ERR01
    kind: unsatisfiable
    tags: [conda-policy, error-messages]
    description: The message names the package that is missing, and not the one that is there.
    provenance: *test_nonexistent
    input:
      packages: &one
        - {name: viewer, version: "1"}
      specs_to_add: [viewer, ghost]
    error:
      exception: [PackagesNotFoundError, ResolvePackageNotFound]
      message_includes: [ghost]
      message_excludes: [viewer]

  - name: an unknown version is not found
    id: ERR02
    kind: unsatisfiable
    tags: [conda-policy, error-messages]
    description: The message repeats the version, since the name alone exists.
    provenance: *test_nonexistent
    input:
      packages: *one
      specs_to_add: ["viewer=7.7"]
    error:
      exception: [PackagesNotFoundError, ResolvePackageNotFound]
      message_includes: [viewer, "7.7"]

  - name: a dependency that no channel has is named
    id: ERR03
    kind: unsatisfiable
    tags: [conda-policy, error-messages]
    description: The user never typed ghost, so only the message can tell them.
    provenance: *test_nonexistent_deps
    absent: [ghost]
    input:
      packages:
        - {name: viewer, version: "1", depends: [ghost]}
      specs_to_add: [viewer]
    error:
      message_includes: [ghost]

  - name: a dependency range that matches nothing is named
    id: ERR04
    kind: unsatisfiable
    tags: [conda-policy, error-messages]
    description: codec exists, but not in the range that viewer needs.
    provenance: *test_unsat_missing_dep
    input:
      packages:
        - {name: viewer, version: "1", depends: ["codec >=7.7"]}
        - {name: codec, version: "1"}
      specs_to_add: [viewer]
    error:
      message_includes: [codec, "7.7"]

  - name: a conflict names both requests
    id: ERR05
    kind: unsatisfiable
    tags: [conda-policy, error-messages]
    description: Each chain leads from a request to its range of codec.
    provenance: *test_unsat_simple
    input:
      packages: &disjoint
        - {name: viewer, version: "1", depends: ["codec <2"]}
        - {name: editor, version: "1", depends: ["codec >=2"]}
        - {name: codec, version: "1"}
        - {name: codec, version: "2"}
        - {name: bystander, version: "1"}
      specs_to_add: [viewer, editor]
    error:
      exception: UnsatisfiableError
      entries:
        - [viewer, "codec <2"]
        - [editor, "codec >=2"]

  - name: a conflict leaves out an unrelated request
    id: ERR06
    kind: unsatisfiable
    tags: [conda-policy, error-messages]
    description: bystander could be installed with either of the others.
    provenance: *test_unsat_simple
    input:
      packages: *disjoint
      specs_to_add: [viewer, editor, bystander]
    error:
      exception: UnsatisfiableError
      message_includes: [codec]
      message_excludes: [bystander]

  - name: a conflict does not blame the driver
    id: ERR07
    kind: unsatisfiable
    tags: [conda-policy, error-messages]
    description: The machine has __cuda, but no package involved depends on it.
    provenance: *test_solve_msgs_exclude_vp
    input:
      packages: *disjoint
      override_cuda: "12.4"
      specs_to_add: [viewer, editor]
    error:
      exception: UnsatisfiableError
      message_excludes: [__cuda]

  - name: a conflict with a direct dependency gives its range
    id: ERR08
    kind: unsatisfiable
    tags: [conda-policy, error-messages]
    description: >-
      viewer itself rules out the codec that editor needs. The open range of filter must not take
      the place of that one.
    provenance: *test_unsat_shortest_chain_1
    input:
      packages:
        - {name: viewer, version: "1", depends: [filter, "codec <2"]}
        - {name: editor, version: "1", depends: ["codec >=2"]}
        - {name: filter, version: "1", depends: [codec]}
        - {name: codec, version: "1"}
        - {name: codec, version: "2"}
      specs_to_add: [viewer, editor]
    error:
      exception: UnsatisfiableError
      message_includes: [viewer, editor, codec, "<2", ">=2"]

  - name: a conflict with an indirect dependency gives the longer chain
    id: ERR09
    kind: unsatisfiable
    tags: [conda-policy, error-messages]
    description: >-
      viewer accepts any codec. It is filter that does not, so the message has to name it.
    provenance: *test_unsat_shortest_chain_2
    input:
      packages:
        - {name: viewer, version: "1", depends: [filter, codec]}
        - {name: editor, version: "1", depends: ["codec >=2"]}
        - {name: filter, version: "1", depends: ["codec <2"]}
        - {name: codec, version: "1"}
        - {name: codec, version: "2"}
      specs_to_add: [viewer, editor]
    error:
      exception: UnsatisfiableError
      message_includes: [viewer, filter, editor, codec]

  - name: a harmless longer path stays out of the message
    id: ERR10
    kind: unsatisfiable
    tags: [conda-policy, error-messages]
    description: >-
      viewer reaches codec through filter, which conflicts, and through theme and icons, which do
      not.
    provenance: *test_unsat_shortest_chain_3
    input:
      packages:
        - {name: viewer, version: "1", depends: [filter, theme]}
        - {name: filter, version: "1", depends: ["codec <2"]}
        - {name: theme, version: "1", depends: [icons]}
        - {name: icons, version: "1", depends: [codec]}
        - {name: codec, version: "1"}
        - {name: codec, version: "2"}
      specs_to_add: [viewer, "codec=2"]
    error:
      exception: UnsatisfiableError
      message_includes: [viewer, filter]
      message_excludes: [icons]

  - name: a dependency that all candidates share stays out of the message
    id: ERR11
    kind: unsatisfiable
    tags: [conda-policy, error-messages]
    description: Both versions of viewer need fonts, which has no part in the conflict.
    provenance: *test_unsat_shortest_chain_4
    input:
      packages:
        - {name: viewer, version: "1", depends: ["codec 1", fonts]}
        - {name: viewer, version: "2", depends: ["codec 2", fonts]}
        - {name: fonts, version: "1"}
        - {name: codec, version: "1"}
        - {name: codec, version: "2"}
        - {name: codec, version: "3"}
      specs_to_add: [viewer, "codec=3"]
    error:
      exception: UnsatisfiableError
      message_includes: [viewer, codec]
      message_excludes: [fonts]

  - name: a conflict is reported where the chains first disagree
    id: ERR12
    kind: unsatisfiable
    tags: [conda-policy, error-messages]
    description: >-
      The two versions of codec also need different versions of bits, but that is a consequence.
    provenance: *test_unsat_chain
    input:
      packages:
        - {name: viewer, version: "1", depends: [filter]}
        - {name: filter, version: "1", depends: ["codec <2"]}
        - {name: editor, version: "1", depends: ["codec >=2"]}
        - {name: codec, version: "1", depends: ["bits <2"]}
        - {name: codec, version: "2", depends: ["bits >=2"]}
        - {name: bits, version: "1"}
        - {name: bits, version: "2"}
      specs_to_add: [viewer, editor]
    error:
      exception: UnsatisfiableError
      message_includes: [viewer, filter, editor, codec]

  - name: a conflict within one request names its dependencies
    id: ERR13
    kind: unsatisfiable
    tags: [conda-policy, error-messages]
    description: Naming suite alone would not say what is wrong with it.
    provenance: *test_unsat_expand_single
    input:
      packages:
        - {name: suite, version: "1", depends: [viewer, editor]}
        - {name: viewer, version: "1", depends: ["codec <2"]}
        - {name: editor, version: "1", depends: ["codec >=2"]}
        - {name: codec, version: "1"}
        - {name: codec, version: "2"}
      specs_to_add: [suite]
    error:
      exception: UnsatisfiableError
      message_includes: [viewer, editor, codec]

  - name: a conflict with the installed python names both sides
    id: ERR14
    kind: unsatisfiable
    tags: [conda-policy, error-messages]
    description: The user has to learn which python the package needs, and which one they asked for.
    provenance: *test_downgrade_python_prevented_with_sane_message
    input:
      packages:
        - {name: python, version: "3.9.18"}
        - {name: python, version: "3.12.1"}
        - {name: antique, version: "1", depends: ["python 3.9.*"]}
      prefix: [python-3.12.1-0]
      history_specs: ["python=3.12"]
      specs_to_add: [antique]
    error:
      exception: UnsatisfiableError
      message_includes: [antique, "3.9", "3.12"]

  - name: a conflict is raised by solve_for_diff too
    id: ERR15
    kind: unsatisfiable
    tags: [conda-policy, error-messages]
    description: A caller that asks for a diff gets the refusal, and not an empty diff.
    provenance: *test_unsat_simple
    operation: solve_for_diff
    input:
      packages: *disjoint
      specs_to_add: [viewer, "codec=2"]
    error:
      exception: UnsatisfiableError
      message_includes: [viewer, codec]

  - name: a solve without channels says how to add one
    id: ERR16
    kind: unsatisfiable
    tags: [conda-policy, error-messages]
    description: The package may well exist, so "not found" would mislead.
    provenance: *test_no_channels_error
    xfail_solvers: {libmamba: other-error, rattler: other-error}
    xfail_reason: >-
      Refuses with another class, which says that the package is missing from the environment.
    input:
      channels: []
      specs_to_add: [viewer]
    error:
      exception: NoChannelsConfiguredError
      message_includes: [viewer, conda config]
