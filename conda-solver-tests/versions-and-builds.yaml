# Which record is the best: by version, then by build number, then by timestamp.
format_version: 1

sources:
  - &channel_order
    node_id: docs/source/user-guide/tasks/manage-channels.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/tasks/manage-channels.rst?plain=1#L26-L80
  - &version_ordering
    node_id: docs/source/user-guide/concepts/pkg-specs.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/concepts/pkg-specs.rst?plain=1#L506-L568
  - &version_order
    node_id: conda/models/version.py::VersionOrder
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/models/version.py#L115-L154
  - &test_irrational_version
    node_id: conda/testing/solver_helpers.py::SolverTests::test_irrational_version
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L861-L874
  - &build_numbers
    node_id: docs/source/user-guide/concepts/pkg-specs.rst
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/user-guide/concepts/pkg-specs.rst?plain=1#L113-L123
  - &test_timestamps_1
    node_id: tests/core/test_solve.py::test_timestamps_1
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/tests/core/test_solve.py#L2781-L2805
  - &best_solution
    node_id: docs/source/dev-guide/deep-dives/solvers.md
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/docs/source/dev-guide/deep-dives/solvers.md?plain=1#L444-L466
  - &test_timestamps_and_deps
    node_id: conda/testing/solver_helpers.py::SolverTests::test_timestamps_and_deps
    commit: 0f64223fb8da4328457a69fe6483959dbb783152
    url: https://github.com/conda/conda/blob/0f64223fb8da4328457a69fe6483959dbb783152/conda/testing/solver_helpers.py#L607-L657
  - &cep_33
    node_id: cep-0033.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0033.md?plain=1#L26-L84

tests:
  - name: the highest version wins
    id: VER01
    kind: solve
    tags: [core, versions-and-builds]
    rule: newest
    description: >-
      Within a channel, candidates are sorted by version, wherever they stand in the repodata.
    provenance: *channel_order
    input:
      packages:
        - {name: lib, version: "1.0"}
        - {name: lib, version: "3.0"}
        - {name: lib, version: "2.0"}
      specs_to_add: [lib]
    output:
      final_state: [lib-3.0-0]

  - name: version components compare as numbers
    id: VER02
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-numbers]
    description: 10 is more than 9, although "1.10" sorts before "1.9" as text.
    provenance: *version_ordering
    input:
      packages:
        - {name: lib, version: "1.9"}
        - {name: lib, version: "1.10"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.10-0]

  - name: a release beats its release candidate
    id: VER03
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-text-first]
    description: Letters sort below numbers, and the missing part of 2.0 counts as the number 0.
    provenance: *version_ordering
    input:
      packages:
        - {name: lib, version: "2.0rc1"}
        - {name: lib, version: "2.0"}
      specs_to_add: [lib]
    output:
      final_state: [lib-2.0-0]

  - name: a pre-release beats the release before it
    id: VER04
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-numbers]
    description: conda does not hide pre-releases as pip does, and 2.0a1 is above 1.9.
    provenance: *version_ordering
    input:
      packages:
        - {name: lib, version: "1.9"}
        - {name: lib, version: "2.0a1"}
      specs_to_add: [lib]
    output:
      final_state: [lib-2.0a1-0]

  - name: pre-release tags sort alphabetically
    id: VER05
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-letters]
    description: >-
      The tag is compared before the number that follows it, and "rc" comes after "a" and "b".
    provenance: *version_ordering
    input:
      packages:
        - {name: lib, version: "1.0a9"}
        - {name: lib, version: "1.0b5"}
        - {name: lib, version: "1.0rc1"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.0rc1-0]

  - name: dev sorts below every other tag
    id: VER06
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-dev]
    description: >-
      "dev" is special. As plain text it would come after "a".
    provenance: *version_ordering
    input:
      packages:
        - {name: lib, version: "1.0dev7"}
        - {name: lib, version: "1.0a1"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.0a1-0]

  - name: a post-release beats its release
    id: VER07
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-post]
    description: >-
      "post" is the one tag that sorts above a number.
    provenance: *version_ordering
    input:
      packages:
        - {name: lib, version: "1.0"}
        - {name: lib, version: "1.0.post1"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.0.post1-0]

  - name: an epoch outranks any version
    id: VER08
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-epoch]
    description: The epoch before "!" is compared first, and is 0 where it is left out.
    provenance: *version_ordering
    input:
      packages:
        - {name: lib, version: "2024.12"}
        - {name: lib, version: "1!0.1"}
      specs_to_add: [lib]
    output:
      final_state: ["lib-1!0.1-0"]

  - name: a local version breaks a tie
    id: VER09
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-local]
    description: The main versions are equal, so the parts after "+" decide, as numbers.
    provenance: *version_ordering
    input:
      packages:
        - {name: lib, version: "1.0+2"}
        - {name: lib, version: "1.0+10"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.0+10-0]

  - name: a local version never outranks the main version
    id: VER10
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-local]
    description: The part after "+" is looked at only if the main versions are equal.
    provenance: *version_ordering
    input:
      packages:
        - {name: lib, version: "1.0+99"}
        - {name: lib, version: "1.0.1"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.0.1-0]

  - name: tags compare without regard to case
    id: VER11
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-letters]
    description: >-
      Tags are lowered first, so "RC" comes after "b", although capitals come first in ASCII.
    provenance: *version_ordering
    input:
      packages:
        - {name: lib, version: "1.0b2"}
        - {name: lib, version: "1.0RC1"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.0RC1-0]

  - name: an underscore separates components
    id: VER12
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-characters]
    description: 1_10 is the version 1.10, which is above 1.9.
    provenance: *version_ordering
    input:
      packages:
        - {name: lib, version: "1.9"}
        - {name: lib, version: "1_10"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1_10-0]

  - name: a trailing underscore sorts below a letter
    id: VER13
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-trailing-underscore]
    description: >-
      Packages that count with letters, as OpenSSL did, mark the plain release with "_" to put it
      first.
    provenance: *version_order
    xfail_solvers:
      libmamba: not-best:newest
      micromamba: not-best:newest
      mamba: not-best:newest
    xfail_reason: Sorts a trailing underscore above a letter.
    input:
      packages:
        - {name: ssl, version: "1.1.1_"}
        - {name: ssl, version: "1.1.1a"}
      specs_to_add: [ssl]
    output:
      final_state: [ssl-1.1.1a-0]

  - name: a year with a letter is a version
    id: VER14
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-runs]
    description: >-
      The letters order the releases of one year, and a dependency can name one of them exactly.
    provenance: *test_irrational_version
    input:
      packages:
        - {name: zones, version: "2023c"}
        - {name: zones, version: "2024a"}
        - {name: zones, version: "2024b"}
        - {name: clock, version: "1", depends: ["zones 2024a"]}
      specs_to_add: [clock]
    output:
      final_state: [zones-2024a-0, clock-1-0]
      ordered: false

  - name: trailing zeros do not make a version newer
    id: VER15
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-padding]
    description: 1.1 and 1.1.0 are equal, so the build number decides.
    provenance: *version_ordering
    input:
      packages:
        - {name: lib, version: "1.1.0"}
        - {name: lib, version: "1.1", build: "1", build_number: 1}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.1-1]

  - name: a component may exceed 32 bits
    id: VER16
    kind: solve
    tags: [conda-policy, versions-and-builds]
    description: Components are integers of any size, as in versions that hold a date and a time.
    provenance: *version_ordering
    input:
      packages:
        - {name: lib, version: "1.4294967295"}
        - {name: lib, version: "1.4294967296"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.4294967296-0]

  - name: the highest build number wins
    id: VER17
    kind: solve
    tags: [core, versions-and-builds]
    rule: swap
    description: >-
      The build number orders records of one version, and it is a number: 10 is above 9.
    provenance: *build_numbers
    input:
      packages:
        - {name: lib, version: "1", build: "9", build_number: 9}
        - {name: lib, version: "1", build: "10", build_number: 10}
      specs_to_add: [lib]
    output:
      final_state: [lib-1-10]

  - name: the version outranks the build number
    id: VER18
    kind: solve
    tags: [core, versions-and-builds]
    rule: newest
    description: The build number only orders records of the same version.
    provenance: *channel_order
    input:
      packages:
        - {name: lib, version: "1", build: "50", build_number: 50}
        - {name: lib, version: "2"}
      specs_to_add: [lib]
    output:
      final_state: [lib-2-0]

  - name: the build string is not parsed
    id: VER19
    kind: solve
    tags: [core, versions-and-builds]
    rule: swap
    description: Only the field build_number counts, even where the build string suggests otherwise.
    provenance: *build_numbers
    input:
      packages:
        - {name: lib, version: "1", build: z_9, build_number: 1}
        - {name: lib, version: "1", build: a_0, build_number: 2}
      specs_to_add: [lib]
    output:
      final_state: [lib-1-a_0]

  - name: the later timestamp breaks a tie
    id: VER20
    kind: solve
    tags: [conda-policy, versions-and-builds]
    description: >-
      With version and build number equal, the latest upload wins. Its build string is neither first
      nor last.
    provenance: *test_timestamps_1
    input:
      packages:
        - {name: lib, version: "1", build: ha, timestamp: 1600000000000}
        - {name: lib, version: "1", build: hm, timestamp: 1700000000000}
        - {name: lib, version: "1", build: hz, timestamp: 1500000000000}
      specs_to_add: [lib]
    output:
      final_state: [lib-1-hm]

  - name: the build number outranks the timestamp
    id: VER21
    kind: solve
    tags: [core, versions-and-builds]
    rule: swap
    description: Timestamps are the last criterion, so a late upload of an earlier build loses.
    provenance: *best_solution
    input:
      packages:
        - {name: lib, version: "1", build: late_0, timestamp: 1700000000000}
        - {name: lib, version: "1", build: early_1, build_number: 1, timestamp: 1600000000000}
      specs_to_add: [lib]
    output:
      final_state: [lib-1-early_1]

  - name: a newer dependency outranks the timestamp
    id: VER22
    kind: solve
    tags: [conda-policy, versions-and-builds]
    description: >-
      The builds of viewer tie, so the one that allows the newer codec wins, although it is the
      earlier upload.
    provenance: *test_timestamps_and_deps
    input:
      packages: &viewer
        - {name: codec, version: "1"}
        - {name: codec, version: "2"}
        - {name: viewer, version: "1", build: early, depends: ["codec 2.*"],
           timestamp: 1600000000000}
        - {name: viewer, version: "1", build: late, depends: ["codec 1.*"],
           timestamp: 1700000000000}
      specs_to_add: [viewer]
    output:
      final_state: [codec-2-0, viewer-1-early]
      ordered: false

  - name: a requested dependency selects the build
    id: VER23
    kind: solve
    tags: [core, versions-and-builds]
    rule: request
    description: Only one build of viewer goes with codec 1, whatever the preferences say.
    provenance: *test_timestamps_and_deps
    input:
      packages: *viewer
      specs_to_add: [viewer, "codec 1.*"]
    output:
      final_state: [codec-1-0, viewer-1-late]
      ordered: false

  - name: a dependency gets its highest build number
    id: VER24
    kind: solve
    tags: [core, versions-and-builds]
    rule: swap
    description: Packages that were not requested are sorted like those that were.
    provenance: *best_solution
    input:
      packages:
        - {name: app, version: "1", depends: [lib]}
        - {name: lib, version: "1"}
        - {name: lib, version: "1", build: "1", build_number: 1}
      specs_to_add: [app]
    output:
      final_state: [lib-1-1, app-1-0]
      ordered: false

  - name: the largest allowed number still compares by value
    id: VER25
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-digits]
    description: The two versions differ only in the last of 31 bits.
    provenance: *cep_33
    input:
      packages:
        - {name: lib, version: "2147483646"}
        - {name: lib, version: "2147483647"}
        - {name: lib, version: "999999999"}
      specs_to_add: [lib]
    output:
      final_state: [lib-2147483647-0]

  - name: leading zeros do not make a number smaller
    id: VER26
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-leading-zeros]
    description: 1.010 is 1.10, which follows 1.9.
    provenance: *cep_33
    input:
      packages:
        - {name: lib, version: "1.9"}
        - {name: lib, version: "1.010"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.010-0]

  - name: the number after a tag compares by value
    id: VER27
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-runs]
    description: rc10 follows rc9, although it comes first as text.
    provenance: *cep_33
    input:
      packages:
        - {name: lib, version: "1.0rc9"}
        - {name: lib, version: "1.0rc10"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.0rc10-0]

  - name: a segment that begins with a letter has a zero before it
    id: VER28
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-leading-letter]
    description: 1.1.rc2 is 1.1.0rc2, so it follows 1.1.0rc1.
    provenance: *cep_33
    input:
      packages:
        - {name: lib, version: "1.1.0rc1"}
        - {name: lib, version: "1.1.rc2"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.1.rc2-0]

  - name: a tag without a period sorts below one with it
    id: VER29
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-leading-letter, CEP33-text-first]
    description: >-
      The second segment of 1.1rc9 is below a plain 1, before the numbers of the tags are reached.
    provenance: *cep_33
    input:
      packages:
        - {name: lib, version: "1.1rc9"}
        - {name: lib, version: "1.1.rc1"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.1.rc1-0]

  - name: a version that begins with a letter is below every number
    id: VER30
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-leading-letter, CEP33-text-first]
    description: v9 is read as 0v9.
    provenance: *cep_33
    input:
      packages:
        - {name: lib, version: "v9"}
        - {name: lib, version: "0.1"}
      specs_to_add: [lib]
    output:
      final_state: [lib-0.1-0]

  - name: post in a segment outranks later segments
    id: VER31
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-post]
    description: 1.1post1 has the greater second segment, so the third is not compared.
    provenance: *cep_33
    input:
      packages:
        - {name: lib, version: "1.1.9"}
        - {name: lib, version: "1.1post1"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.1post1-0]

  - name: post in a segment of its own is below the next patch
    id: VER32
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-post, CEP33-leading-letter]
    description: 1.1.post1 is 1.1.0post1.
    provenance: *cep_33
    input:
      packages:
        - {name: lib, version: "1.1.post1"}
        - {name: lib, version: "1.1.1"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.1.1-0]

  - name: a word that only begins with dev is ordinary text
    id: VER33
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-letters, CEP33-dev]
    description: devel follows beta in the alphabet, and has no special place.
    provenance: *cep_33
    input:
      packages:
        - {name: lib, version: "1.0beta"}
        - {name: lib, version: "1.0devel"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.0devel-0]

  - name: epochs compare by value
    id: VER34
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-epoch, CEP33-numbers]
    description: Epoch 10 follows epoch 9.
    provenance: *cep_33
    input:
      packages:
        - {name: lib, version: "9!5"}
        - {name: lib, version: "10!1"}
      specs_to_add: [lib]
    output:
      final_state: ["lib-10!1-0"]

  - name: a local version of letters is below none
    id: VER35
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-local, CEP33-text-first]
    description: No local version counts as 0, and text is below 0.
    provenance: *cep_33
    xfail_solvers:
      libmamba: not-best:newest
      micromamba: not-best:newest
      mamba: not-best:newest
    xfail_reason: Sorts any local version above none.
    input:
      packages:
        - {name: lib, version: "1.0"}
        - {name: lib, version: "1.0+cpu"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.0-0]

  - name: local versions compare by segments
    id: VER36
    kind: solve
    tags: [core, versions-and-builds]
    cites: [CEP33-local, CEP33-numbers]
    description: The local part is ordered like a main version, and not as text.
    provenance: *cep_33
    input:
      packages:
        - {name: lib, version: "1.0+1.9"}
        - {name: lib, version: "1.0+1.10"}
      specs_to_add: [lib]
    output:
      final_state: [lib-1.0+1.10-0]

  - name: a later build is taken although it needs one more package
    id: VER37
    kind: solve
    tags: [conda-policy, versions-and-builds]
    description: >-
      Build 1 needs the same lib as build 0 and one more package. Nothing speaks against it.
    provenance: {url: "https://github.com/conda/conda-libmamba-solver/issues/728"}
    input:
      packages:
        - {name: app, version: "1", build: h_0, depends: [lib]}
        - {name: app, version: "1", build: h_1, build_number: 1, depends: [lib, helper]}
        - {name: lib, version: "1"}
        - {name: helper, version: "1"}
      specs_to_add: [app]
    output:
      final_state: [app-1-h_1, lib-1-0, helper-1-0]
      ordered: false

  - name: the build number of a dependency outranks the timestamp of a request
    id: VER38
    kind: solve
    tags: [conda-policy, versions-and-builds]
    description: The two builds of array differ only in age and in the runtime that they need.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/4182"}
    xfail_solvers: {libmamba: other-answer, rattler: other-answer}
    xfail_reason: Takes the later timestamp, whatever the build number of the dependency.
    input:
      packages:
        - {name: runtime, version: "3", build: stock, build_number: 101}
        - {name: runtime, version: "3", build: jit, build_number: 1}
        - name: array
          version: "1"
          build: stock_0
          depends: ["runtime * stock"]
          timestamp: 1700000000000
        - name: array
          version: "1"
          build: jit_0
          depends: ["runtime * jit"]
          timestamp: 1700000900000
      specs_to_add: [array]
    output:
      final_state: [runtime-3-stock, array-1-stock_0]
      ordered: false
