# The grammar of a spec, and how it matches text. A record that a careless reading would take is
# always on offer.
format_version: 1

sources:
  - &cep_26
    node_id: cep-0026.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0026.md?plain=1#L38-L198
  - &cep_29
    node_id: cep-0029.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0029.md?plain=1#L34-L162

tests:
  - name: a namespace is ignored
    id: SYN01
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-namespace]
    description: >-
      The word between the two colons selects nothing, and the channel before it still counts.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "2", channel: first}
        - {name: lib, version: "1", channel: second}
      channel_priority: disabled
      specs_to_add: ["second:python:lib"]
    output:
      final_state: ["second::lib-1-0"]

  - name: spaces around a request are ignored
    id: SYN02
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-outer-spaces]
    description: Neither end of the text is an empty field.
    provenance: *cep_29
    xfail_solvers:
      classic: crash:InvalidMatchSpec
      libmamba: crash:InvalidMatchSpec
      rattler: crash:InvalidMatchSpec
    xfail_reason: Cannot parse a spec that begins with a space.
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
      specs_to_add: ["  lib <2  "]
    output:
      final_state: [lib-1-0]

  - name: a space after a dependency is ignored
    id: SYN03
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-outer-spaces]
    description: A trailing space is not the start of an empty build string.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: app, version: "1", depends: ["lib <2 "]}
      specs_to_add: [app]
    output:
      final_state: [lib-1-0, app-1-0]
      ordered: false

  - name: a star as the name leaves the choice to a checksum
    id: SYN04
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-any-name]
    description: The checksum alone identifies the record.
    provenance: *cep_29
    xfail_solvers:
      rattler: invalid:request
    xfail_reason: Installs nothing for a star with a checksum.
    input:
      packages:
        - {name: lib, version: "1", md5: "11111111111111111111111111111111"}
        - {name: lib, version: "2"}
        - {name: other, version: "1"}
      specs_to_add: ["*[md5=11111111111111111111111111111111]"]
    output:
      final_state: [lib-1-0]

  - name: a version in brackets without an operator is exact
    id: SYN05
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-keywords, CEP29-two-exact]
    description: The keyword form of 1.8 does not reach 1.8.4.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.8"}
        - {name: lib, version: "1.8.4"}
      specs_to_add: ["lib[version=1.8]"]
    output:
      final_state: [lib-1.8-0]

  - name: a quoted value may hold a comma
    id: SYN06
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-quotes]
    description: >-
      The comma is inside the quotes, so it joins two bounds and does not start a new pair.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: lib, version: "3"}
      specs_to_add: ['lib[version=">=1,<3"]']
    output:
      final_state: [lib-2-0]

  - name: a quoted value may hold spaces
    id: SYN07
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-quotes, CEP29-inner-spaces]
    description: The spaces after the operators and the comma are dropped.
    provenance: *cep_29
    xfail_solvers:
      classic: crash:InvalidMatchSpec
      libmamba: crash:InvalidMatchSpec
      rattler: crash:InvalidMatchSpec
      pixi: crash:ProgramError
      py-rattler: crash:InvalidMatchSpecError
    xfail_reason:
      classic: Cannot parse spaces in a quoted version.
      libmamba: Cannot parse spaces in a quoted version.
      rattler: Cannot parse spaces in a quoted version.
      pixi: Its manifest refuses this spelling of a version, and suggests another.
      py-rattler: Cannot parse spaces in a quoted version.
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: lib, version: "3"}
      specs_to_add: ["lib[version='>= 1, < 3']"]
    output:
      final_state: [lib-2-0]

  - name: a quoted value may hold brackets
    id: SYN08
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-quotes, CEP29-regex]
    description: The bracket that closes the character class does not close the spec.
    provenance: *cep_29
    xfail_solvers:
      classic: crash:InvalidMatchSpec
      libmamba: crash:InvalidMatchSpec
    xfail_reason: Cannot parse brackets within brackets.
    input:
      packages:
        - {name: lib, version: "1", build: py310_0}
        - {name: lib, version: "1", build: py311_1, build_number: 1}
        - {name: lib, version: "1", build: py312_2, build_number: 2}
      specs_to_add: ["lib[build='^py31[01]_.*$']"]
    output:
      final_state: [lib-1-py311_1]

  - name: two keywords both apply
    id: SYN09
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-commas, CEP29-keywords]
    description: Each keyword alone would allow a record that the pair rules out.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1", build: cpu_0}
        - {name: lib, version: "1", build: gpu_1, build_number: 1}
        - {name: lib, version: "2", build: cpu_0}
      specs_to_add: ["lib[version=1,build=cpu_0]"]
    output:
      final_state: [lib-1-cpu_0]

  - name: a space after the comma between keywords is ignored
    id: SYN10
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-commas]
    description: The second key is build, without a space before it.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1", build: cpu_0}
        - {name: lib, version: "1", build: gpu_1, build_number: 1}
        - {name: lib, version: "2", build: cpu_0}
      specs_to_add: ["lib[version='<2', build='cpu*']"]
    output:
      final_state: [lib-1-cpu_0]

  - name: a build in brackets replaces the positional build
    id: SYN11
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-override]
    description: The two builds do not intersect, and the keyword wins.
    provenance: *cep_29
    xfail_solvers:
      micromamba >=2: invalid:request
      mamba: invalid:request
    xfail_reason: Lets the positional value replace the keyword.
    input:
      packages:
        - {name: lib, version: "1", build: cpu_0}
        - {name: lib, version: "1", build: gpu_1, build_number: 1}
      specs_to_add: ["lib 1 gpu_1[build=cpu_0]"]
    output:
      final_state: [lib-1-cpu_0]

  - name: a keyword leaves the other positional fields alone
    id: SYN12
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-override]
    description: The brackets give a build, and the version before them still holds.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1", build: cpu_0}
        - {name: lib, version: "1", build: gpu_1, build_number: 1}
        - {name: lib, version: "2", build: cpu_0}
      specs_to_add: ["lib=1[build=cpu_0]"]
    output:
      final_state: [lib-1-cpu_0]

  - name: a name in brackets is ignored
    id: SYN13
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-name-keyword]
    description: The name is the one field that a keyword cannot replace.
    provenance: *cep_29
    xfail_solvers:
      py-rattler: crash:InvalidMatchSpecError
    xfail_reason: Refuses the keyword name.
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: other, version: "1"}
      specs_to_add: ["lib[name=other]"]
    output:
      final_state: [lib-1-0]

  - name: a channel can be a keyword
    id: SYN14
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-keywords, CEP29-channel-name]
    description: The keyword selects as the prefix with two colons does.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "2", channel: first}
        - {name: lib, version: "1", channel: second}
      channel_priority: disabled
      specs_to_add: ["lib[channel=second]"]
    output:
      final_state: ["second::lib-1-0"]

  - name: a subdir can be a keyword
    id: SYN15
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-keywords]
    description: >-
      The noarch record is older, and it is the only one in the subdir that was asked for.
    provenance: *cep_29
    xfail_solvers:
      libmamba: invalid:request
      rattler: invalid:request
      micromamba: invalid:request
      mamba: invalid:request
      pixi: invalid:request
      py-rattler: invalid:request
    xfail_reason: Ignores the subdir of a request.
    input:
      packages:
        - {name: lib, version: "2"}
        - {name: lib, version: "1", noarch: generic}
      specs_to_add: ["lib[subdir=noarch]"]
    output:
      final_state: [lib-1-0]

  - name: a license can be a keyword
    id: SYN16
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-keywords, CEP29-text]
    description: Any text field of a record can be matched, not only those in its file name.
    provenance: *cep_29
    xfail_solvers: {libmamba: refused, rattler: refused}
    xfail_reason: Finds no record by its license.
    input:
      packages:
        - {name: lib, version: "1", license: MIT}
        - {name: lib, version: "2", license: Proprietary}
      specs_to_add: ["lib[license=MIT]"]
    output:
      final_state: [lib-1-0]

  - name: a sha256 can be a keyword
    id: SYN17
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-keywords]
    description: The checksum picks the lower of two builds.
    provenance: *cep_29
    input:
      packages:
        - name: lib
          version: "1"
          build: a_0
          sha256: "abababababababababababababababababababababababababababababababab"
        - {name: lib, version: "1", build: a_1, build_number: 1}
      specs_to_add: ["lib[sha256=abababababababababababababababababababababababababababababababab]"]
    output:
      final_state: [lib-1-a_0]

  - name: a build number is matched as a whole
    id: SYN18
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-int-field]
    description: 1 is not the start of 10.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1", build: a, build_number: 1}
        - {name: lib, version: "1", build: b, build_number: 10}
      specs_to_add: ["lib[build_number=1]"]
    output:
      final_state: [lib-1-a]

  - name: a build number is matched whole
    id: SYN19
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-int-field, CEP29-text]
    description: As text, 1 is the start of 12, and does not equal it.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1", build: a, build_number: 1}
        - {name: lib, version: "1", build: b, build_number: 12}
      specs_to_add: ["lib[build_number='1']"]
    output:
      final_state: [lib-1-a]

  - name: a requested build matches in any letter case
    id: SYN20
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-case, CEP29-text]
    description: gpu_0 and GPU_0 are the same text.
    provenance: *cep_29
    xfail_solvers: {classic: refused, libmamba: refused, micromamba: refused, mamba: refused}
    xfail_reason: Matches a build only in its own letter case.
    input:
      packages:
        - {name: lib, version: "1", build: GPU_0}
        - {name: lib, version: "1", build: cpu_1, build_number: 1}
      specs_to_add: ["lib 1 gpu_0"]
    output:
      final_state: [lib-1-GPU_0]

  - name: a build glob in a dependency matches in any letter case
    id: SYN21
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-case, CEP29-glob]
    description: The rule for requests holds for the specs in a record too.
    provenance: *cep_29
    xfail_solvers:
      classic: refused
      libmamba: refused
      rattler: not-best:order
      micromamba: refused
      mamba: refused
    xfail_reason:
      classic: Matches a build only in its own letter case.
      libmamba: Matches a build only in its own letter case.
      rattler: Orders by conda's own matching, which misses this dependency.
      micromamba: Matches a build only in its own letter case.
      mamba: Matches a build only in its own letter case.
    input:
      packages:
        - {name: lib, version: "1", build: GPU_0}
        - {name: lib, version: "1", build: cpu_1, build_number: 1}
        - {name: app, version: "1", depends: ["lib * gpu_*"]}
      specs_to_add: [app]
    output:
      final_state: [lib-1-GPU_0, app-1-0]
      ordered: false

  - name: a build without a star is not a prefix
    id: SYN22
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-text]
    description: py31 is not py310, although that one has the higher build number.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1", build: py31}
        - {name: lib, version: "1", build: py310, build_number: 1}
      specs_to_add: ["lib 1 py31"]
    output:
      final_state: [lib-1-py31]

  - name: a glob is anchored at its start
    id: SYN23
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-glob]
    description: mpi_* does not match nompi_1.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1", build: mpi_0}
        - {name: lib, version: "1", build: nompi_1, build_number: 1}
      specs_to_add: ["lib * mpi_*"]
    output:
      final_state: [lib-1-mpi_0]

  - name: a glob is anchored at its end
    id: SYN24
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-glob]
    description: A build that goes on after cp313 is a different one.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1", build: "0_cp313"}
        - {name: lib, version: "1", build: "1_cp313t", build_number: 1}
      specs_to_add: ["lib * *_cp313"]
    output:
      final_state: [lib-1-0_cp313]

  - name: a period in a glob is only a period
    id: SYN25
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-glob]
    description: Read as a regular expression, cuda11.2* would also match cuda1102.
    provenance: *cep_29
    xfail_solvers:
      libmamba: invalid:request
      micromamba >=2.0.8: invalid:request
      mamba: invalid:request
    xfail_reason: Reads the punctuation of a glob as a regular expression.
    input:
      packages:
        - {name: lib, version: "1", build: cuda11.2_0}
        - {name: lib, version: "1", build: cuda1102_1, build_number: 1}
      specs_to_add: ["lib * cuda11.2*"]
    output:
      final_state: [lib-1-cuda11.2_0]

  - name: a plus in a glob is only a plus
    id: SYN26
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-glob, CEP26-build]
    description: Read as a regular expression, g+cc* would match gcc and not itself.
    provenance: *cep_29
    xfail_solvers:
      libmamba: invalid:request
      micromamba >=2.0.8: invalid:request
      mamba: invalid:request
    xfail_reason: Reads the punctuation of a glob as a regular expression.
    input:
      packages:
        - {name: lib, version: "1", build: g+cc_0}
        - {name: lib, version: "1", build: gcc_1, build_number: 1}
      specs_to_add: ["lib * g+cc*"]
    output:
      final_state: [lib-1-g+cc_0]

  - name: a star may stand for nothing
    id: SYN27
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-glob]
    description: Both stars of the glob match empty text.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1", build: mkl}
        - {name: lib, version: "1", build: openblas, build_number: 1}
      specs_to_add: ["lib * *mkl*"]
    output:
      final_state: [lib-1-mkl]

  - name: the parts of a glob keep their order
    id: SYN28
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-glob]
    description: Both builds hold both words, and only one has cuda before py.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1", build: cuda_py_0}
        - {name: lib, version: "1", build: py_cuda_1, build_number: 1}
      specs_to_add: ["lib * *cuda*py*"]
    output:
      final_state: [lib-1-cuda_py_0]

  - name: a dependency may give its build as a regular expression
    id: SYN29
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-regex, CEP34-depends]
    description: Records are often read by other code than requests, and the grammar is the same.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1", build: cp311_0}
        - {name: lib, version: "1", build: pypy_1, build_number: 1}
        - {name: app, version: "1", depends: ["lib * ^cp3.*$"]}
      specs_to_add: [app]
    output:
      final_state: [lib-1-cp311_0, app-1-0]
      ordered: false

  - name: a channel in a spec may be a glob
    id: SYN30
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-channel-text]
    description: Only the second channel ends in testing.
    provenance: *cep_29
    xfail_solvers:
      libmamba: invalid:request
      rattler: refused
      micromamba: crash:ProgramError
      mamba: crash:ProgramError
      pixi: crash:ProgramError
      py-rattler: crash:InvalidMatchSpecError
    xfail_reason: Takes no glob for a channel.
    input:
      packages:
        - {name: lib, version: "2", channel: stable}
        - {name: lib, version: "1", channel: team-testing}
      channel_priority: disabled
      specs_to_add: ["lib[channel='*testing']"]
    output:
      final_state: ["team-testing::lib-1-0"]

  - name: a channel name is not a prefix
    id: SYN31
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-channel-text, CEP29-channel-group]
    description: The channel tools is not the channel tools-nightly.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "2", channel: tools-nightly}
        - {name: lib, version: "1", channel: tools}
      channel_priority: disabled
      specs_to_add: ["tools::lib"]
    output:
      final_state: ["tools::lib-1-0"]

  - name: equals signs as separators make the version exact
    id: SYN32
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-three-exact, CEP29-separators]
    description: The same text without the build would be fuzzy, and take 1.8.4.
    provenance: *cep_29
    xfail_solvers:
      micromamba >=2: invalid:request
      mamba: invalid:request
    xfail_reason: Reads the version in name=version=build as fuzzy.
    input:
      packages:
        - {name: lib, version: "1.8", build: h1_0}
        - {name: lib, version: "1.8.4", build: h1_0}
      specs_to_add: ["lib=1.8=h1_0"]
    output:
      final_state: [lib-1.8-h1_0]

  - name: spaces as separators make the version exact
    id: SYN33
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-three-exact, CEP29-separators]
    description: A star as the build is still a third field.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.8"}
        - {name: lib, version: "1.8.4"}
      specs_to_add: ["lib 1.8 *"]
    output:
      final_state: [lib-1.8-0]

  - name: two equals signs and a build are exact
    id: SYN34
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-three-exact]
    description: The third equals sign is a separator, and no part of the version.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.8", build: h1_0}
        - {name: lib, version: "1.8", build: h2_1, build_number: 1}
        - {name: lib, version: "1.8.4", build: h1_0}
      specs_to_add: ["lib==1.8=h1_0"]
    output:
      final_state: [lib-1.8-h1_0]

  - name: a space and one equals sign stay fuzzy before a build
    id: SYN35
    kind: solve
    tags: [core, spec-syntax, disputed]
    cites: [CEP29-three-fuzzy]
    description: >-
      By the text, the equals sign is an operator here and takes 1.8.4. The solvers read the version
      as exact, so either answer passes.
    provenance: *cep_29
    xfail_solvers: {micromamba >=2: refused, mamba: refused}
    xfail_reason: Takes the version for a part of the build.
    input:
      packages:
        - {name: lib, version: "1.8", build: h1_0}
        - {name: lib, version: "1.8.4", build: h1_0}
        - {name: lib, version: "1.9", build: h1_0}
      specs_to_add: ["lib =1.8 h1_0"]
    output:
      includes: ["lib 1.8.*"]

  - name: a space and one equals sign are fuzzy
    id: SYN36
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-two-fuzzy]
    description: The space does not make the version exact.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.8"}
        - {name: lib, version: "1.8.4"}
        - {name: lib, version: "1.9"}
      specs_to_add: ["lib =1.8"]
    output:
      final_state: [lib-1.8.4-0]

  - name: one equals sign in a dependency is fuzzy
    id: SYN37
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-two-fuzzy, CEP34-depends]
    description: The form of the command line means the same inside a record.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.8"}
        - {name: lib, version: "1.8.4"}
        - {name: lib, version: "1.9"}
        - {name: app, version: "1", depends: ["lib=1.8"]}
      specs_to_add: [app]
    output:
      final_state: [lib-1.8.4-0, app-1-0]
      ordered: false

  - name: a dependency needs no space before its operator
    id: SYN38
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-separators, CEP34-depends]
    description: The name ends where the operator begins.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: app, version: "1", depends: ["lib<2"]}
      specs_to_add: [app]
    output:
      final_state: [lib-1-0, app-1-0]
      ordered: false

  - name: a name may hold periods and begin with a digit
    id: SYN39
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP26-name]
    description: Neither name has a version in it.
    provenance: *cep_26
    input:
      packages:
        - {name: "7zip.core", version: "1"}
        - {name: "7zip.core", version: "2"}
        - {name: _base-2.0, version: "1", depends: ["7zip.core <2"]}
      specs_to_add: [_base-2.0]
    output:
      final_state: ["7zip.core-1-0", _base-2.0-1-0]
      ordered: false

  - name: a build in brackets needs no version
    id: SYN40
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-keywords]
    description: The brackets are all that keeps the later build out.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/3379"}
    input:
      packages:
        - {name: tree, version: "2.3", build: h85_2, build_number: 2}
        - {name: tree, version: "2.3", build: h85_3, build_number: 3}
      specs_to_add: ["tree[build=h85_2]"]
    output:
      final_state: [tree-2.3-h85_2]

  - name: a regular expression may hold a colon
    id: SYN41
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-regex]
    description: The colon of a group that does not capture is not the one after a channel.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/1853"}
    input:
      packages:
        - {name: lib, version: "1", build: py39_0}
        - {name: lib, version: "1", build: py310_1, build_number: 1}
      specs_to_add: ["lib[build='^(?:py39.*)$']"]
    output:
      final_state: [lib-1-py39_0]

  - name: a build number can stand beside a range
    id: SYN42
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-int-field, CEP29-commas]
    description: Both fields apply, so neither the later build nor the later version fits.
    provenance: {url: "https://github.com/conda/conda-libmamba-solver/issues/446"}
    input:
      packages:
        - {name: engine, version: "1.10", build: h_3, build_number: 3}
        - {name: engine, version: "1.10", build: h_4, build_number: 4}
        - {name: engine, version: "1.11", build: h_3, build_number: 3}
      specs_to_add: ["engine[version='>=1.10,<1.11.0a0',build_number=3]"]
    output:
      final_state: [engine-1.10-h_3]

  - name: a checksum that no record has is refused
    id: SYN43
    kind: unsatisfiable
    tags: [core, spec-syntax]
    cites: [CEP29-keywords]
    description: To drop the field would install a file other than the one that was asked for.
    provenance: {url: "https://github.com/conda/conda-libmamba-solver/pull/429"}
    input:
      packages:
        - {name: lib, version: "1", md5: "11111111111111111111111111111111"}
      specs_to_add: ["lib[md5=22222222222222222222222222222222]"]
    error: {}
