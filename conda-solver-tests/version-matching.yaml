# What each operator of a version expression takes in.
format_version: 1

sources:
  - &cep_29
    node_id: cep-0029.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0029.md?plain=1#L34-L162

tests:
  - name: a lone star takes a pre-release of version zero
    id: VM01
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-any-version]
    description: The star is not a lower bound of 0, which 0.0a1 would miss.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "0.0a1"}
      specs_to_add: ["lib *"]
    output:
      final_state: [lib-0.0a1-0]

  - name: a version may be a regular expression
    id: VM02
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-version-regex]
    description: The expression is matched against the text of the version.
    provenance: *cep_29
    xfail_solvers:
      libmamba: crash:ParseError
      rattler: crash:InvalidMatchSpecError
      micromamba >=2: crash:ProgramError
      mamba: crash:ProgramError
      pixi: crash:ProgramError
      py-rattler: crash:InvalidMatchSpecError
    xfail_reason: Takes no regular expression for a version.
    input:
      packages:
        - {name: lib, version: "1.2"}
        - {name: lib, version: "1.4"}
        - {name: lib, version: "1.10"}
      specs_to_add: ['lib[version=''^1\.\d$'']']
    output:
      final_state: [lib-1.4-0]

  - name: a star inside a version matches text
    id: VM03
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-inner-glob]
    description: The last segment has to be 4, whatever the middle one is.
    provenance: *cep_29
    xfail_solvers:
      rattler: crash:InvalidMatchSpecError
      micromamba >=2: refused
      mamba: refused
      pixi: crash:ProgramError
      py-rattler: crash:InvalidMatchSpecError
    xfail_reason:
      rattler: Takes a star only at the end of a version.
      micromamba: Takes a version with a star before its end for a part of the name.
      mamba: Takes a version with a star before its end for a part of the name.
      pixi: Takes a star only at the end of a version.
      py-rattler: Takes a star only at the end of a version.
    input:
      packages:
        - {name: lib, version: "1.2.4"}
        - {name: lib, version: "1.3.4"}
        - {name: lib, version: "1.3.5"}
        - {name: lib, version: "2.0.4"}
      specs_to_add: ["lib 1.*.4"]
    output:
      final_state: [lib-1.3.4-0]

  - name: a star inside the version of a dependency matches text
    id: VM04
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-inner-glob]
    description: The star does not end the version, in a record as in a request.
    provenance: *cep_29
    xfail_solvers: {rattler: refused, pixi: refused, py-rattler: refused}
    xfail_reason: Takes a star only at the end of a version.
    input:
      packages:
        - {name: lib, version: "1.3.4"}
        - {name: lib, version: "1.3.5"}
        - {name: app, version: "1", depends: ["lib 1.*.4"]}
      specs_to_add: [app]
    output:
      final_state: [lib-1.3.4-0, app-1-0]
      ordered: false

  - name: an exact version ignores leading zeros
    id: VM05
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-exact, CEP33-leading-zeros]
    description: 2024.1 and 2024.01 are one version.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "2024.01"}
        - {name: lib, version: "2024.10"}
      specs_to_add: ["lib==2024.1"]
    output:
      final_state: [lib-2024.01-0]

  - name: an exact version ignores the kind of separator
    id: VM06
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-exact, CEP33-characters]
    description: 1.2_3 and 1.2.3 have the same segments.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.2_3"}
        - {name: lib, version: "1.2_4"}
      specs_to_add: ["lib==1.2.3"]
    output:
      final_state: [lib-1.2_3-0]

  - name: an exact version does not take a local version
    id: VM07
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-exact, CEP33-local]
    description: Unlike in Python's packaging, 1.0+2 is a different version from 1.0.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.0"}
        - {name: lib, version: "1.0+2"}
      specs_to_add: ["lib==1.0"]
    output:
      final_state: [lib-1.0-0]

  - name: an exact version may name a local version
    id: VM08
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-exact, CEP33-local]
    description: The plus sign belongs to the version.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.0"}
        - {name: lib, version: "1.0+1"}
        - {name: lib, version: "1.0+2"}
      specs_to_add: ["lib==1.0+1"]
    output:
      final_state: [lib-1.0+1-0]

  - name: an exact version includes its epoch
    id: VM09
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-exact, CEP33-epoch]
    description: Without an epoch the request means epoch 0.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.0"}
        - {name: lib, version: "1!1.0"}
      specs_to_add: ["lib==1.0"]
    output:
      final_state: [lib-1.0-0]

  - name: a series stays in its epoch
    id: VM10
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-fuzzy, CEP33-epoch]
    description: 1!2.5 begins with the epoch 1, so it is not in the series 2.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "2.1"}
        - {name: lib, version: "1!2.5"}
      specs_to_add: ["lib=2"]
    output:
      final_state: [lib-2.1-0]

  - name: a series takes a local version
    id: VM11
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-fuzzy, CEP33-local]
    description: The main version begins with 1.2, and what follows the plus does not matter.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.2"}
        - {name: lib, version: "1.2+7"}
        - {name: lib, version: "1.3"}
      specs_to_add: ["lib 1.2.*"]
    output:
      final_state: [lib-1.2+7-0]

  - name: a series takes a version that is shorter than itself
    id: VM12
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-fuzzy, CEP33-padding]
    description: The missing segment of 2 counts as 0.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "2"}
        - {name: lib, version: "2.1"}
      specs_to_add: ["lib 2.0.*"]
    output:
      final_state: [lib-2-0]

  - name: a trailing zero in a series counts
    id: VM13
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-fuzzy]
    description: 1.0 equals 1, yet the series 1.0 is narrower than the series 1.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.0.3"}
        - {name: lib, version: "1.1"}
      specs_to_add: ["lib=1.0"]
    output:
      final_state: [lib-1.0.3-0]

  - name: two equals signs before a star are fuzzy
    id: VM14
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-fuzzy]
    description: The star decides, whatever the operator before it.
    provenance: *cep_29
    xfail_solvers:
      pixi: crash:ProgramError
      py-rattler: not-best:newest
    xfail_reason:
      pixi: Its manifest refuses this spelling of a version, and suggests another.
      py-rattler: Drops the star after two equals signs.
    input:
      packages:
        - {name: lib, version: "1.8"}
        - {name: lib, version: "1.8.4"}
        - {name: lib, version: "1.9"}
      specs_to_add: ["lib ==1.8.* *"]
    output:
      final_state: [lib-1.8.4-0]

  - name: not equal without a star skips a series
    id: VM15
    kind: solve
    tags: [core, version-matching, disputed]
    cites: [CEP29-exclusion]
    description: >-
      By the text, !=1.8 also rules out 1.8.4. The solvers rule out only 1.8, so either answer
      passes.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.7"}
        - {name: lib, version: "1.8"}
        - {name: lib, version: "1.8.4"}
      specs_to_add: ["lib!=1.8"]
    output:
      includes: [lib]
      excludes: ["lib ==1.8"]

  - name: not equal ignores trailing zeros
    id: VM16
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-exclusion, CEP33-padding]
    description: 2.0.0 is the version that !=2 rules out.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2.0.0"}
      specs_to_add: ["lib!=2"]
    output:
      final_state: [lib-1-0]

  - name: not equal with a star ends at a segment
    id: VM17
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-exclusion]
    description: 1.10 is not in the series 1.1.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.0"}
        - {name: lib, version: "1.10"}
      specs_to_add: ["lib!=1.1.*"]
    output:
      final_state: [lib-1.10-0]

  - name: several exclusions all apply
    id: VM18
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-exclusion, CEP29-and]
    description: Records for Python 2 and late Python 3 are written this way.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "2.7"}
        - {name: lib, version: "3.0.1"}
        - {name: lib, version: "3.1.4"}
        - {name: app, version: "1", depends: ["lib >=2.7,!=3.0.*,!=3.1.*"]}
      specs_to_add: [app]
    output:
      final_state: [lib-2.7-0, app-1-0]
      ordered: false

  - name: greater than takes a post-release of the bound
    id: VM19
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-exclusive, CEP33-post]
    description: Unlike in Python's packaging, only the order counts.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.0"}
        - {name: lib, version: "1.0.post1"}
      specs_to_add: ["lib>1.0"]
    output:
      final_state: [lib-1.0.post1-0]

  - name: greater than does not take the bound with more zeros
    id: VM20
    kind: unsatisfiable
    tags: [core, version-matching]
    cites: [CEP29-exclusive, CEP33-padding]
    description: 1.0.0 is longer than 1, and no greater.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.0.0"}
      specs_to_add: ["lib>1"]
    error: {}

  - name: at least does not take a pre-release of the bound
    id: VM21
    kind: unsatisfiable
    tags: [core, version-matching]
    cites: [CEP29-inclusive, CEP33-text-first]
    description: 2.0rc1 comes before 2.0.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.9"}
        - {name: lib, version: "2.0rc1"}
      specs_to_add: ["lib>=2.0"]
    error: {}

  - name: at most takes the bound with more zeros
    id: VM22
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-inclusive, CEP33-padding]
    description: 2.0.0 equals the bound.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2.0.0"}
        - {name: lib, version: "2.0.1"}
      specs_to_add: ["lib<=2"]
    output:
      final_state: [lib-2.0.0-0]

  - name: an a0 bound lets a dev release through
    id: VM23
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-exclusive, CEP33-dev]
    description: dev sorts below a, so the usual upper bound does not keep 2.0dev1 out.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.9"}
        - {name: lib, version: "2.0dev1"}
        - {name: lib, version: "2.0a1"}
      specs_to_add: ["lib<2.0a0"]
    output:
      final_state: [lib-2.0dev1-0]

  - name: a compatible release of two segments spans the major version
    id: VM24
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-compatible]
    description: ~=1.4 means at least 1.4 within 1.*.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.4"}
        - {name: lib, version: "1.9"}
        - {name: lib, version: "2.0"}
      specs_to_add: ["lib~=1.4"]
    output:
      final_state: [lib-1.9-0]

  - name: a compatible release has a lower bound
    id: VM25
    kind: unsatisfiable
    tags: [core, version-matching]
    cites: [CEP29-compatible]
    description: 1.4.1 is in the series and below the bound, and 1.5 is outside it.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.4.1"}
        - {name: lib, version: "1.5"}
      specs_to_add: ["lib~=1.4.2"]
    error: {}

  - name: a compatible release keeps out pre-releases of the next series
    id: VM26
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-compatible]
    description: The upper end is a series and not the bound <1.5, which 1.5a1 would meet.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1.4.3"}
        - {name: lib, version: "1.5a1"}
        - {name: app, version: "1", depends: ["lib ~=1.4.2"]}
      specs_to_add: [app]
    output:
      final_state: [lib-1.4.3-0, app-1-0]
      ordered: false

  - name: a space after an operator is ignored
    id: VM27
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-inner-spaces]
    description: The version is not a build string.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
      specs_to_add: ["lib < 2"]
    output:
      final_state: [lib-1-0]

  - name: spaces between the bounds of a dependency are ignored
    id: VM28
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-inner-spaces]
    description: The second bound is not a build string.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: lib, version: "3"}
        - {name: app, version: "1", depends: ["lib >=1, <3"]}
      specs_to_add: [app]
    output:
      final_state: [lib-2-0, app-1-0]
      ordered: false

  - name: a comma binds tighter than a bar in a dependency
    id: VM29
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-precedence, CEP29-or]
    description: The bound <2 belongs to the second alternative only, so 3 fits.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "3"}
        - {name: lib, version: "4"}
        - {name: app, version: "1", depends: ["lib 3|>=1,<2"]}
      specs_to_add: [app]
    output:
      final_state: [lib-3-0, app-1-0]
      ordered: false

  - name: parentheses nest
    id: VM30
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-parentheses]
    description: >-
      The inner group allows 1 and 4, the bound beside it leaves 1, and the last alternative adds 2.
    provenance: *cep_29
    xfail_solvers:
      libmamba: not-best:newest
    xfail_reason: Applies the bound after the comma to both alternatives.
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: lib, version: "3"}
        - {name: lib, version: "4"}
      specs_to_add: ["lib[version='((1|4),<3)|2']"]
    output:
      final_state: [lib-2-0]

  - name: bounds that contradict match nothing
    id: VM31
    kind: unsatisfiable
    tags: [core, version-matching]
    cites: [CEP29-and]
    description: The expression is well formed, and each bound alone has a match.
    provenance: *cep_29
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "3"}
      specs_to_add: ["lib>2,<2"]
    error: {}

  - name: a range may have epochs
    id: VM32
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-and, CEP33-epoch]
    description: The exclamation mark of an epoch is not the start of an operator.
    provenance: {url: "https://github.com/conda/rattler/pull/220"}
    input:
      packages:
        - {name: codec, version: "1!161.3"}
        - {name: codec, version: "1!164.3095"}
        - {name: codec, version: "1!165.1"}
        - {name: codec, version: "20191217"}
        - {name: app, version: "1", depends: ["codec >=1!164.3095,<1!165"]}
      specs_to_add: [app]
    output:
      final_state: ["codec-1!164.3095-0", app-1-0]
      ordered: false

  - name: a series compares its middle segments in full
    id: VM33
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-fuzzy]
    description: >-
      The segment build1 is not the segment build, so the newer record is outside the series.
    provenance: {url: "https://github.com/conda/rattler/pull/1791"}
    input:
      packages:
        - {name: lib, version: "1.0_build_2"}
        - {name: lib, version: "1.0_build1_2"}
      specs_to_add: ["lib=1.0_build_2"]
    output:
      final_state: [lib-1.0_build_2-0]

  - name: a letter in a middle segment leaves the series
    id: VM34
    kind: unsatisfiable
    tags: [core, version-matching]
    cites: [CEP29-fuzzy]
    description: The second segment of 2.3b.4 is not 3.
    provenance: {url: "https://github.com/conda/rattler/pull/1920"}
    input:
      packages:
        - {name: lib, version: "2.3b.4"}
      specs_to_add: ["lib 2.3.4.*"]
    error: {}

  - name: a series may be the first of two bounds
    id: VM35
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-and, CEP29-fuzzy]
    description: What follows the star is a second bound, and no build string.
    provenance: {url: "https://github.com/conda/rattler/pull/1384"}
    input:
      packages:
        - {name: lib, version: "0.3"}
        - {name: lib, version: "0.5"}
        - {name: lib, version: "1.0"}
        - {name: app, version: "1", depends: ["lib =0.*,>=0.4"]}
      specs_to_add: [app]
    output:
      final_state: [lib-0.5-0, app-1-0]
      ordered: false

  - name: a star after a lower bound is dropped
    id: VM36
    kind: solve
    tags: [conda-policy, version-matching]
    description: Published records hold such specs by mistake. conda reads this one as >=2.10.
    provenance: {url: "https://github.com/conda/rattler/pull/237"}
    input:
      packages:
        - {name: lib, version: "2.9"}
        - {name: lib, version: "3.0"}
        - {name: app, version: "1", depends: ["lib >=2.10*"]}
      specs_to_add: [app]
    output:
      final_state: [lib-3.0-0, app-1-0]
      ordered: false

  - name: a compatible release can stand beside a build
    id: VM37
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-compatible, CEP29-keywords]
    description: The operator expands to two bounds, and neither may spill into the build.
    provenance: {url: "https://github.com/conda/conda-libmamba-solver/issues/581"}
    input:
      packages:
        - {name: runtime, version: "3.11.2", build: "0_stock"}
        - {name: runtime, version: "3.11.9", build: "0_stock"}
        - {name: runtime, version: "3.12.1", build: "0_stock"}
        - {name: runtime, version: "3.11.9", build: "1_jit", build_number: 1}
      specs_to_add: ["runtime[version='~=3.11.0',build=*_stock]"]
    output:
      final_state: [runtime-3.11.9-0_stock]

  - name: a compatible release can be followed by a positional build
    id: VM38
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-compatible, CEP29-separators]
    description: The last equals sign starts the build, and the series still limits the version.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/3647"}
    input:
      packages:
        - {name: runtime, version: "3.11.9", build: "0_stock"}
        - {name: runtime, version: "3.12.1", build: "0_stock"}
      specs_to_add: ["runtime~=3.11.0=*_stock"]
    output:
      final_state: [runtime-3.11.9-0_stock]

  - name: a version may begin with a star
    id: VM39
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-inner-glob]
    description: The glob takes any major version that ends in .0.0.
    provenance: {url: "https://github.com/mamba-org/mamba/pull/3783"}
    xfail_solvers:
      rattler: crash:InvalidMatchSpecError
      micromamba >=2.3.2: refused
      mamba: refused
      pixi: crash:ProgramError
      py-rattler: refused
    xfail_reason:
      rattler: Takes a star only at the end of a version.
      micromamba: Takes a version with a star before its end for a part of the name.
      mamba: Takes a version with a star before its end for a part of the name.
      pixi: Takes a star only at the end of a version.
      py-rattler: Takes a star only at the end of a version.
    input:
      packages:
        - {name: lib, version: "1.0.0"}
        - {name: lib, version: "2.0.0"}
        - {name: lib, version: "2.1.0"}
      specs_to_add: ["lib *.0.0"]
    output:
      final_state: [lib-2.0.0-0]

  - name: a redundant star does not swallow the build
    id: VM40
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-any-version, CEP29-inner-glob]
    description: >-
      The version expression allows every version with a period, and the build glob keeps its star.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/3601"}
    input:
      packages:
        - {name: lib, version: "1.0", build: py27_0}
        - {name: lib, version: "1.0", build: py35_1, build_number: 1}
      specs_to_add: ["lib *,*.* py27*"]
    output:
      final_state: [lib-1.0-py27_0]

  - name: a positional version may begin with a parenthesis
    id: VM41
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-parentheses]
    description: The group is part of the version, and is not to be stripped from the spec.
    provenance: {url: "https://github.com/conda/conda/issues/14242"}
    xfail_solvers:
      classic: crash:InvalidMatchSpec
      libmamba: crash:InvalidMatchSpec
      rattler: crash:InvalidMatchSpec
    xfail_reason: Strips the parentheses from a positional version.
    input:
      packages:
        - {name: lib, version: "1.5"}
        - {name: lib, version: "2.5"}
      specs_to_add: ["lib (>=1,<2)|>3"]
    output:
      final_state: [lib-1.5-0]
