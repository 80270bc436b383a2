# The syntax of requests and dependencies. A newer record is on offer wherever it can show that a
# spec was read too loosely.
format_version: 1

sources:
  - &command_line_specs
    node_id: docs/source/user-guide/concepts/pkg-specs.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/concepts/pkg-specs.rst?plain=1#L291-L347
  - &spec_grammar
    node_id: docs/source/user-guide/concepts/pkg-specs.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/concepts/pkg-specs.rst?plain=1#L349-L455
  - &compatible_release
    node_id: conda/models/version.py::compatible_release_operator
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/models/version.py#L432-L435
  - &match_spec
    node_id: conda/models/match_spec.py::MatchSpec
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/models/match_spec.py#L193-L282
  - &test_globstr_matchspec_compatible
    node_id: tests/core/test_solve.py::test_globstr_matchspec_compatible
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3916-L3925
  - &test_globstr_matchspec_non_compatible
    node_id: tests/core/test_solve.py::test_globstr_matchspec_non_compatible
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L3928-L3958
  - &depends
    node_id: docs/source/user-guide/concepts/pkg-specs.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/concepts/pkg-specs.rst?plain=1#L125-L128

tests:
  - name: one equals sign matches a series
    id: SPEC01
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-two-fuzzy, CEP29-fuzzy]
    description: >-
      "=1.2" stands for 1.2.*, which takes in 1.2.7 but not 1.20.
    provenance: *command_line_specs
    input:
      packages: &series
        - {name: lib, version: "1.2"}
        - {name: lib, version: "1.2.7"}
        - {name: lib, version: "1.20"}
        - {name: lib, version: "2.0"}
      specs_to_add: ["lib=1.2"]
    output:
      final_state: [lib-1.2.7-0]

  - name: two equals signs match one version
    id: SPEC02
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-exact]
    description: >-
      "==1.2" does not reach 1.2.7.
    provenance: *command_line_specs
    input:
      packages: *series
      specs_to_add: ["lib==1.2"]
    output:
      final_state: [lib-1.2-0]

  - name: a bare version is exact
    id: SPEC03
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-two-exact]
    description: After a space, a version with no operator and no star names that version alone.
    provenance: *spec_grammar
    input:
      packages: *series
      specs_to_add: ["lib 1.2"]
    output:
      final_state: [lib-1.2-0]

  - name: a star ends at a component boundary
    id: SPEC04
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-fuzzy]
    description: 1.2.* fixes the second component to 2, so 1.20 is outside it.
    provenance: *spec_grammar
    input:
      packages: *series
      specs_to_add: ["lib 1.2.*"]
    output:
      final_state: [lib-1.2.7-0]

  - name: an exact version ignores trailing zeros
    id: SPEC05
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-exact, CEP33-padding]
    description: 1.2.0.0 equals 1.2, since missing components count as 0.
    provenance: *command_line_specs
    input:
      packages: *series
      specs_to_add: ["lib==1.2.0.0"]
    output:
      final_state: [lib-1.2-0]

  - name: a series includes its pre-releases
    id: SPEC06
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-fuzzy]
    description: 1.4.1b2 starts with 1.4, and is above 1.4.0.
    provenance: *spec_grammar
    input:
      packages:
        - {name: lib, version: "1.4.0"}
        - {name: lib, version: "1.4.1b2"}
        - {name: lib, version: "1.5"}
      specs_to_add: ["lib 1.4*"]
    output:
      final_state: [lib-1.4.1b2-0]

  - name: less than excludes the bound
    id: SPEC07
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-exclusive]
    description: 2.0 is not below 2.
    provenance: *spec_grammar
    input:
      packages: *series
      specs_to_add: ["lib<2"]
    output:
      final_state: [lib-1.20-0]

  - name: at most includes the bound but not its patches
    id: SPEC08
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-inclusive]
    description: 1.2 meets "<=1.2", and 1.2.7 is above it.
    provenance: *spec_grammar
    input:
      packages: *series
      specs_to_add: ["lib<=1.2"]
    output:
      final_state: [lib-1.2-0]

  - name: greater than excludes the bound
    id: SPEC09
    kind: unsatisfiable
    tags: [core, match-specs]
    cites: [CEP29-exclusive]
    description: The newest record is 2.0 itself, so nothing matches.
    provenance: *spec_grammar
    input:
      packages: *series
      specs_to_add: ["lib>2.0"]
    error: {}

  - name: at least includes the bound
    id: SPEC10
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-inclusive]
    description: 2.0 is the one record that meets ">=2".
    provenance: *spec_grammar
    input:
      packages: *series
      specs_to_add: ["lib>=2"]
    output:
      final_state: [lib-2.0-0]

  - name: not equal skips one version
    id: SPEC11
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-exclusion]
    description: Only 2.0 is ruled out, so the next best is taken.
    provenance: *command_line_specs
    input:
      packages: *series
      specs_to_add: ["lib!=2.0"]
    output:
      final_state: [lib-1.20-0]

  - name: not equal with a star skips a series
    id: SPEC12
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-exclusion]
    description: Both records of the 2 series are ruled out.
    provenance: *command_line_specs
    input:
      packages:
        - {name: lib, version: "1.9"}
        - {name: lib, version: "2.0"}
        - {name: lib, version: "2.1"}
      specs_to_add: ["lib!=2.*"]
    output:
      final_state: [lib-1.9-0]

  - name: a comma demands both bounds
    id: SPEC13
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-and]
    description: 1.2.7 alone lies between the bounds.
    provenance: *spec_grammar
    input:
      packages: *series
      specs_to_add: ["lib>1.2,<1.3"]
    output:
      final_state: [lib-1.2.7-0]

  - name: a bar offers alternatives
    id: SPEC14
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-or]
    description: Either version will do, and the higher is preferred although it is named last.
    provenance: *spec_grammar
    input:
      packages: *series
      specs_to_add: ["lib 1.2|1.20"]
    output:
      final_state: [lib-1.20-0]

  - name: a comma binds tighter than a bar
    id: SPEC15
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-precedence]
    description: >-
      The spec reads "4, or from 1 to below 2". Read from left to right, it would exclude 4.
    provenance: *spec_grammar
    xfail_solvers:
      libmamba: not-best:newest
      micromamba >=2: not-best:newest
      mamba: not-best:newest
    xfail_reason: Applies the bound after the comma to both alternatives.
    input:
      packages: &four
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: lib, version: "3"}
        - {name: lib, version: "4"}
      specs_to_add: ["lib 4|>=1,<2"]
    output:
      final_state: [lib-4-0]

  - name: parentheses group alternatives
    id: SPEC16
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-parentheses]
    description: The upper bound applies to both alternatives, which leaves 1.
    provenance: *spec_grammar
    xfail_solvers:
      rattler: invalid:request
    xfail_reason: Applies the bound to the last alternative only, in spite of the parentheses.
    input:
      packages: *four
      specs_to_add: ["lib[version='(4|1),<3']"]
    output:
      final_state: [lib-1-0]

  - name: a compatible release stays in its series
    id: SPEC17
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-compatible]
    description: >-
      "~=1.2.3" means at least 1.2.3, and 1.2.*.
    provenance: *compatible_release
    input:
      packages:
        - {name: lib, version: "1.2.2"}
        - {name: lib, version: "1.2.9"}
        - {name: lib, version: "1.3.0"}
      specs_to_add: ["lib~=1.2.3"]
    output:
      final_state: [lib-1.2.9-0]

  - name: an upper bound admits pre-releases of the bound
    id: SPEC18
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-exclusive, CEP33-text-first]
    description: 2.0rc1 sorts below 2.0, so it meets "<2.0".
    provenance: *spec_grammar
    input:
      packages: &candidate
        - {name: lib, version: "1.9"}
        - {name: lib, version: "2.0rc1"}
        - {name: lib, version: "2.0"}
      specs_to_add: ["lib<2.0"]
    output:
      final_state: [lib-2.0rc1-0]

  - name: an a0 bound keeps pre-releases out
    id: SPEC19
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-exclusive]
    description: 2.0rc1 is above 2.0a0. This is why built packages write their upper bounds so.
    provenance: *spec_grammar
    input:
      packages: *candidate
      specs_to_add: ["lib<2.0a0"]
    output:
      final_state: [lib-1.9-0]

  - name: an exact build overrides the build number
    id: SPEC20
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-text]
    description: The third part of a spec names the build string, so the later build does not match.
    provenance: *spec_grammar
    input:
      packages: &variants
        - {name: lib, version: "1", build: gnu_static_0}
        - {name: lib, version: "1", build: gnu_shared_1, build_number: 1}
        - {name: lib, version: "1", build: llvm_static_2, build_number: 2}
        - {name: lib, version: "1", build: llvm_shared_3, build_number: 3}
      specs_to_add: ["lib 1 gnu_static_0"]
    output:
      final_state: [lib-1-gnu_static_0]

  - name: a build glob narrows the candidates
    id: SPEC21
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-glob]
    description: Two builds contain "static", and the higher build number wins among them.
    provenance: *command_line_specs
    input:
      packages: *variants
      specs_to_add: ["lib=1=*static*"]
    output:
      final_state: [lib-1-llvm_static_2]

  - name: a build may be a regular expression
    id: SPEC22
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-regex]
    description: >-
      A value between "^" and "$" is a regular expression. This one matches the two gnu builds.
    provenance: *match_spec
    input:
      packages: *variants
      specs_to_add: ["lib[build='^g.u_.*$']"]
    output:
      final_state: [lib-1-gnu_shared_1]

  - name: a build number can be requested
    id: SPEC23
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-int-field]
    description: Any field of a record can stand in the brackets.
    provenance: *match_spec
    input:
      packages: *variants
      specs_to_add: ["lib[build_number=1]"]
    output:
      final_state: [lib-1-gnu_shared_1]

  - name: two build globs both apply
    id: SPEC24
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-glob]
    description: Each glob alone would select a later build. One build matches both.
    provenance: *test_globstr_matchspec_compatible
    input:
      packages: *variants
      specs_to_add: ["lib=*=gnu*", "lib=*=*static*"]
    output:
      final_state: [lib-1-gnu_static_0]

  - name: build globs that contradict are rejected
    id: SPEC25
    kind: unsatisfiable
    tags: [conda-policy, match-specs]
    description: >-
      No string starts with both "gnu" and "llvm", which conda sees when it merges the specs.
    provenance: *test_globstr_matchspec_non_compatible
    input:
      packages: *variants
      specs_to_add: ["lib=*=gnu*", "lib=*=llvm*"]
    error:
      exception: ValueError

  - name: build globs that no record meets together fail
    id: SPEC26
    kind: unsatisfiable
    tags: [core, match-specs]
    cites: [CEP29-glob]
    description: A build string could hold both words, so the specs merge, but none of these does.
    provenance: *test_globstr_matchspec_non_compatible
    input:
      packages: *variants
      specs_to_add: ["lib=*=*static*", "lib=*=*shared*"]
    error: {}

  - name: two requests for one package both apply
    id: SPEC27
    kind: solve
    tags: [core, match-specs]
    rule: request
    description: One record has to meet both bounds.
    provenance: *match_spec
    input:
      packages: *four
      specs_to_add: ["lib<4", "lib!=3"]
    output:
      final_state: [lib-2-0]

  - name: brackets override the version outside them
    id: SPEC28
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-override]
    description: A key in the brackets replaces the same field outside, so the request is for 2.
    provenance: *match_spec
    xfail_solvers:
      micromamba >=2: invalid:request
      mamba: invalid:request
    xfail_reason: Lets the positional value replace the keyword.
    input:
      packages: *four
      specs_to_add: ["lib 3[version=2]"]
    output:
      final_state: [lib-2-0]

  - name: a checksum selects one record
    id: SPEC29
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-keywords]
    description: The md5 belongs to the older record.
    provenance: *match_spec
    input:
      packages:
        - {name: lib, version: "1", md5: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}
        - {name: lib, version: "2", md5: bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb}
      specs_to_add: ["lib[md5=aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa]"]
    output:
      final_state: [lib-1-0]

  - name: a requested name is lowered
    id: SPEC30
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-case]
    description: Package names are lower case, and MatchSpec lowers the name that it is given.
    provenance: *match_spec
    input:
      packages:
        - {name: pyyaml, version: "6"}
      specs_to_add: [PyYAML]
    output:
      final_state: [pyyaml-6-0]

  - name: a hyphen and an underscore name different packages
    id: SPEC31
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-text, CEP26-name]
    description: A name is exact. conda does not fold the two characters as pip does.
    provenance: *spec_grammar
    input:
      packages:
        - {name: type-hints, version: "1"}
        - {name: type_hints, version: "2"}
      specs_to_add: [type-hints]
    output:
      final_state: [type-hints-1-0]

  - name: a dependency may offer alternatives
    id: SPEC32
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-or]
    description: Dependencies have the grammar of requests, so the best of 1 and 3 is taken.
    provenance: *depends
    input:
      packages:
        - {name: app, version: "1", depends: ["lib 1|3"]}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: lib, version: "3"}
        - {name: lib, version: "4"}
      specs_to_add: [app]
    output:
      final_state: [lib-3-0, app-1-0]
      ordered: false

  - name: a bare version in a dependency is exact
    id: SPEC33
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-two-exact]
    description: >-
      A backend parses dependencies by itself, and "lib 1.2" must not reach 1.2.7 there either.
    provenance: *spec_grammar
    input:
      packages:
        - {name: app, version: "1", depends: ["lib 1.2"]}
        - {name: lib, version: "1.2"}
        - {name: lib, version: "1.2.7"}
      specs_to_add: [app]
    output:
      final_state: [lib-1.2-0, app-1-0]
      ordered: false

  - name: a dependency may name a build glob
    id: SPEC34
    kind: solve
    tags: [core, match-specs]
    cites: [CEP29-glob]
    description: The build part of a dependency rules out the higher build number.
    provenance: *depends
    input:
      packages:
        - {name: app, version: "1", depends: ["lib >=1 *_cpu"]}
        - {name: lib, version: "1", build: "0_cpu"}
        - {name: lib, version: "1", build: "1_gpu", build_number: 1}
      specs_to_add: [app]
    output:
      final_state: [lib-1-0_cpu, app-1-0]
      ordered: false
