# Spellings that conda or rattler reads otherwise than the text. tests/solver_plugin/spec_pairs.py
# found them.
format_version: 1

sources:
  - &cep_29
    node_id: cep-0029.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0029.md?plain=1#L92-L125
  - &cep_33
    node_id: cep-0033.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0033.md?plain=1#L43-L79

tests:
  - name: a group may end a positional version
    id: READ01
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-parentheses]
    description: The group is part of the version, and no legacy list of keywords.
    provenance: *cep_29
    xfail_solvers:
      classic: crash:InvalidMatchSpec
      libmamba: crash:InvalidMatchSpec
      rattler: crash:InvalidMatchSpec
      micromamba >=2: crash:ProgramError
      mamba: crash:ProgramError
    xfail_reason: Strips the parentheses from a positional version.
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: lib, version: "4"}
      specs_to_add: ["lib <3,(1|4)"]
    output:
      final_state: [lib-1-0]

  - name: a later clause may have an equals sign and a bare star
    id: READ02
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-fuzzy]
    description: Either mark makes the clause fuzzy, wherever it stands.
    provenance: *cep_29
    xfail_solvers:
      classic: refused
      libmamba: refused
      micromamba >=2.3.2: refused
      mamba: refused
      pixi: crash:ProgramError
    xfail_reason:
      classic: Finds no record for a later clause with an equals sign and a bare star.
      libmamba: Finds no record for a later clause with an equals sign and a bare star.
      micromamba: Finds no record for a later clause with an equals sign and a bare star.
      mamba: Finds no record for a later clause with an equals sign and a bare star.
      pixi: Its manifest refuses this spelling of a version, and suggests another.
    input:
      packages:
        - {name: lib, version: "1.5"}
        - {name: lib, version: "2"}
      specs_to_add: ["lib >=1,=1*"]
    output:
      final_state: [lib-1.5-0]

  - name: an underscore sets off the last segment of a compatible release
    id: READ03
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-compatible, CEP33-characters]
    description: The series of 1.1_1 is 1.1, which 1.2 is not in.
    provenance: *cep_29
    xfail_solvers:
      classic: invalid:request
    xfail_reason: Parts a compatible release only at periods.
    input:
      packages:
        - {name: lib, version: "1.1_3"}
        - {name: lib, version: "1.2"}
      specs_to_add: ["lib ~=1.1_1"]
    output:
      final_state: [lib-1.1_3-0]

  - name: a local version in a compatible release is disputed
    id: READ04
    kind: solve
    tags: [core, version-matching, disputed]
    cites: [CEP29-compatible, CEP33-local]
    description: >-
      The text does not say whether the local version is the last segment. classic takes 1.1, and
      the others demand the local version of a match.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.0+1"}
        - {name: lib, version: "1.1"}
        - {name: lib, version: "2.0+1"}
      specs_to_add: ["lib ~=1.0+1"]
    output:
      includes: ["lib <2"]

  - name: letters in an earlier segment keep a short version out of a series
    id: READ05
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-fuzzy]
    description: The first segment of 1post is not 1, so it is no 1.0.*.
    provenance: *cep_29
    xfail_solvers:
      rattler: invalid:request
      pixi: invalid:request
      py-rattler: invalid:request
    xfail_reason: Counts a short version with letters into the series.
    input:
      packages:
        - {name: lib, version: "1.0.1"}
        - {name: lib, version: "1post"}
      specs_to_add: ["lib 1.0.*"]
    output:
      final_state: [lib-1.0.1-0]

  - name: a trailing underscore makes plain text of post
    id: READ06
    kind: solve
    tags: [core, version-matching]
    cites: [CEP33-trailing-underscore, CEP33-text-first]
    description: The text post_ is below any number, where post is above.
    provenance: *cep_33
    xfail_solvers:
      libmamba: not-best:newest
      rattler: not-best:newest
      micromamba: not-best:newest
      mamba: not-best:newest
      pixi: not-best:newest
      py-rattler: not-best:newest
    xfail_reason: Sorts post above numbers in spite of a trailing underscore.
    input:
      packages:
        - {name: lib, version: "1.post_"}
        - {name: lib, version: "0.9"}
      specs_to_add: ["lib <1"]
    output:
      final_state: [lib-1.post_-0]

  - name: a later clause with two equals signs and a glob is disputed
    id: READ07
    kind: solve
    tags: [core, version-matching, disputed]
    cites: [CEP29-fuzzy]
    description: By the text it takes 1.5. conda and rattler drop the glob, and take 1.
    provenance: *cep_29
    xfail_solvers:
      pixi: crash:ProgramError
    xfail_reason: Its manifest refuses this spelling of a version, and suggests another.
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "1.5"}
        - {name: lib, version: "2"}
      specs_to_add: ["lib >0,==1.*"]
    output:
      includes: ["lib <2"]

  - name: a series of local versions belongs to one main version
    id: READ08
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-fuzzy, CEP33-local]
    description: 1.1 has the local version 0, but it does not begin with 1+0.
    provenance: *cep_29
    xfail_solvers:
      rattler: invalid:request
      pixi: invalid:request
      py-rattler: invalid:request
    xfail_reason: Takes a longer main version into a series of local versions.
    input:
      packages:
        - {name: lib, version: "1+0.2"}
        - {name: lib, version: "1.1"}
      specs_to_add: ["lib 1+0.*"]
    output:
      final_state: [lib-1+0.2-0]
