# Faults of real backends, from public reports and from random channels, each reduced to a few
# records. The expectation is the right answer, so a case guards against the return of a fault that
# is fixed.
format_version: 1

sources:
  - &conda_10100
    url: https://github.com/conda/conda/issues/10100
  - &random_channel_on_libmamba
    origin: fuzz
    backend: libmamba
  - &random_channel_on_rattler
    origin: fuzz
    backend: rattler
  - &conda_10803
    url: https://github.com/conda/conda/issues/10803
  - &conda_8534
    url: https://github.com/conda/conda/issues/8534
  - &libmamba_265
    url: https://github.com/conda/conda-libmamba-solver/issues/265
  - &libmamba_71
    url: https://github.com/conda/conda-libmamba-solver/issues/71
  - &libmamba_341
    url: https://github.com/conda/conda-libmamba-solver/issues/341
  - &rattler_125
    url: https://github.com/conda/conda-rattler-solver/issues/125
  - &rattler_126
    url: https://github.com/conda/conda-rattler-solver/issues/126
  - &rattler_100
    url: https://github.com/conda/conda-rattler-solver/issues/100

tests:
  - name: a constraint does not replace a dependency on the same name
    id: REP01
    kind: unsatisfiable
    tags: [core, constraints]
    rule: constraint
    description: app needs a lib of at least 2 and allows only one below 2.
    provenance: *conda_10100
    xfail_solvers:
      classic: invalid:dependency
    xfail_reason: The constraint overwrites the dependency, so both packages are installed.
    input:
      packages:
        - {name: app, version: "2", depends: ["lib >=2"], constrains: ["lib <2"]}
        - {name: lib, version: "1"}
      specs_to_add: [app]
    error: {}

  - name: a requested package is not removed to meet a constraint
    id: REP02
    kind: unsatisfiable
    tags: [core, constraints]
    rule: constraint
    description: app needs engine, which forbids the only plugin. Both app and plugin are requested.
    provenance: *random_channel_on_libmamba
    xfail_solvers:
      libmamba: invalid:request
    xfail_reason: Reports success and removes plugin, although it is requested.
    input:
      packages:
        - {name: app, version: "2", depends: [engine]}
        - {name: engine, version: "1", constrains: ["plugin >=3"]}
        - {name: plugin, version: "2"}
      prefix: [plugin-2-0]
      history_specs: [plugin]
      specs_to_add: [app, plugin]
    error: {}

  - name: a conflict that runs through a cycle is refused in bounded memory
    id: REP03
    kind: unsatisfiable
    tags: [core, cycles]
    rule: dependency
    description: >-
      Every b needs d 1, which rules out b 3. That leaves b 1, which c 3 forbids, while c 1 needs d
      2.
    provenance: *random_channel_on_rattler
    limits: {seconds: 120, memory_mib: 512}
    xfail_solvers: {rattler: out-of-memory, pixi: out-of-memory, py-rattler: out-of-memory}
    xfail_reason: Allocates without bound in native code, until the limit stops it.
    input:
      packages:
        - {name: b, version: "1", depends: ["d <2"]}
        - {name: b, version: "3", depends: ["d <2"]}
        - {name: c, version: "1", depends: ["d ==2"]}
        - {name: c, version: "3", constrains: ["b >=2"]}
        - {name: d, version: "1", depends: ["b <3"]}
        - {name: d, version: "2"}
      specs_to_add: ["c!=2", b]
    error: {}

  - name: a dependency's constraint on a virtual package holds
    id: REP04
    kind: solve
    tags: [core, virtual-packages]
    rule: constraint
    description: runtime 2 would install and then fail to start on this C library.
    provenance: *conda_10803
    xfail_solvers:
      classic: invalid:constraint
    xfail_reason: Ignores a constraint on a virtual package.
    input:
      packages:
        - {name: app, version: "1", depends: [runtime]}
        - {name: runtime, version: "1", constrains: ["__glibc >=2.12"]}
        - {name: runtime, version: "2", constrains: ["__glibc >=2.28"]}
      override_glibc: "2.17"
      specs_to_add: [app]
    output:
      final_state: [runtime-1-0, app-1-0]

  - name: strict priority tolerates a pin on a package that is not installed
    id: REP05
    kind: solve
    tags: [conda-policy, pins]
    description: The pinned shell has nothing to do with the request.
    provenance: *conda_8534
    input:
      packages:
        - {name: shell, version: "7.2"}
        - {name: client, version: "1"}
        - {name: tool, version: "1"}
      channel_priority: strict
      prefix: [tool-1-0]
      history_specs: [tool]
      pinned_file: ["shell ==7.2"]
      specs_to_add: [client]
    output:
      final_state: [client-1-0, tool-1-0]
      ordered: false

  - name: a pin on python holds before python is installed
    id: REP06
    kind: unsatisfiable
    tags: [core, pins]
    rule: pin
    description: >-
      The environment is empty, and the requested build needs a python that the pinned file forbids.
    provenance: *libmamba_265
    input:
      packages: &builds
        - {name: python, version: "3.10.9"}
        - {name: python, version: "3.11.4"}
        - {name: array, version: "1", build: py310_0, depends: ["python 3.10.*"]}
        - {name: array, version: "1", build: py311_0, depends: ["python 3.11.*"]}
      pinned_file: ["python=3.10"]
      specs_to_add: ["array=*=py311*"]
    error: {}

  - name: a requested build cannot move an installed python
    id: REP07
    kind: unsatisfiable
    tags: [conda-policy, history]
    description: No file pins python here, but its installed minor version is held just the same.
    provenance: *libmamba_265
    input:
      packages: *builds
      prefix: [python-3.10.9-0]
      specs_to_add: ["array=*=py311*"]
    error: {}

  - name: updating the newest version does not downgrade it
    id: REP08
    kind: solve_for_diff
    tags: [core, update-modifiers]
    rule: swap
    description: An update that finds nothing newer has nothing to do.
    provenance: *libmamba_71
    input:
      packages:
        - {name: web, version: "2.2.1", noarch: python, depends: [python]}
        - {name: web, version: "2.2.2", noarch: python, depends: [python]}
        - {name: python, version: "3.10.9"}
      prefix: [python-3.10.9-0, web-2.2.2-0]
      history_specs: ["python=3.10", web]
      command: update
      specs_to_add: [web]
    output:
      unlink_precs: []
      link_precs: []

  - name: a new python does not remove the packages that lack a build for it
    id: REP09
    kind: unsatisfiable
    tags: [conda-policy, history]
    description: The user asked for ext, so the conflict is theirs to resolve.
    provenance: *libmamba_341
    input:
      packages:
        - {name: python, version: "3.11.5"}
        - {name: python, version: "3.12.0"}
        - {name: ext, version: "1", build: py311_0, depends: ["python 3.11.*"]}
      prefix: [python-3.11.5-0, ext-1-py311_0]
      history_specs: [python, ext]
      specs_to_add: ["python=3.12"]
    error:
      exception: UnsatisfiableError

  - name: flexible priority keeps a pre-release channel in its place
    id: REP10
    kind: solve
    tags: [conda-policy, channel-priority]
    description: The release candidate has the highest version, but its channel is second.
    provenance: *rattler_125
    input:
      packages:
        - {name: tool, version: "4.0", channel: stable, noarch: generic}
        - {name: tool, version: "5.0rc1", channel: preview, noarch: generic}
        - {name: tool, version: "4.5", channel: community, noarch: generic}
      channels: [stable, preview, community]
      channel_priority: flexible
      specs_to_add: [tool]
    output:
      final_state: ["stable::tool-4.0-0"]

  - name: update-all does not buy one update with a downgrade
    id: REP11
    kind: solve
    tags: [conda-policy, update-modifiers]
    description: The new codec fits only an older app, and the user asked for app.
    provenance: *rattler_126
    input:
      packages:
        - {name: app, version: "1", depends: [codec]}
        - {name: app, version: "2", depends: ["codec <2"]}
        - {name: codec, version: "1"}
        - {name: codec, version: "2"}
        - {name: tool, version: "1", depends: [codec]}
        - {name: tool, version: "2", depends: [codec]}
      prefix: [codec-1-0, app-2-0, tool-1-0]
      history_specs: [app, tool]
      command: update
      update_modifier: update_all
    output:
      final_state: [codec-1-0, app-2-0, tool-2-0]
      ordered: false

  - name: updating python beside conda stays in the series
    id: REP12
    kind: solve
    tags: [conda-policy, update-modifiers]
    description: >-
      The installed conda is built for 3.13, and the request names no version. libmamba and rattler
      hold python for it. classic has no such rule, and follows the manual, by which this command
      takes the newest series.
    provenance: *rattler_100
    xfail_solvers: {classic: other-answer}
    xfail_reason: By design, it takes the newest Python, as conda's manual says.
    input:
      packages:
        - {name: python, version: "3.13.1"}
        - {name: python, version: "3.13.5"}
        - {name: python, version: "3.14.0"}
        - {name: conda, version: "26.1", build: py313_0, depends: ["python 3.13.*"]}
        - {name: conda, version: "26.1", build: py314_0, depends: ["python 3.14.*"]}
      prefix: [python-3.13.1-0, conda-26.1-py313_0]
      history_specs: ["python=3.13", conda]
      command: update
      specs_to_add: [python]
    output:
      final_state: [python-3.13.5-0, conda-26.1-py313_0]

  - name: an unrelated pin does not block a change of Python
    id: REP13
    kind: solve
    tags: [conda-policy, pins]
    description: Python goes back a series, and the pinned squeeze has no part in that.
    provenance: {url: "https://github.com/conda/conda-libmamba-solver/issues/354"}
    xfail_solvers:
      classic: invalid:pin
    xfail_reason: Updates a pinned package past its pin.
    input:
      packages:
        - {name: python, version: "3.9.1"}
        - {name: python, version: "3.10.1"}
        - {name: squeeze, version: "1.5"}
        - {name: squeeze, version: "1.6"}
        - {name: vault, version: "1", depends: ["python >=3.10"]}
        - {name: porter, version: "1", build: p39, depends: ["python 3.9.*", squeeze]}
        - {name: porter, version: "1", build: p310, depends: ["python 3.10.*", squeeze, vault]}
      prefix: [python-3.10.1-0, squeeze-1.5-0, vault-1-0, porter-1-p310]
      history_specs: [python=3.10, porter]
      pinned_packages: [squeeze=1.5]
      specs_to_add: [python=3.9]
    output:
      final_state: [python-3.9.1-0, squeeze-1.5-0, porter-1-p39]
      ordered: false

  - name: a record whose constraint rules out itself is passed over
    id: REP14
    kind: solve
    tags: [core, constraints]
    rule: constraint
    description: No environment can hold stamp 2, as it demands a stamp below 2.
    provenance: {url: "https://github.com/prefix-dev/resolvo/pull/230"}
    xfail_solvers:
      libmamba: invalid:constraint
      micromamba: invalid:constraint
      mamba: invalid:constraint
    xfail_reason: Installs a record against its own constraint.
    input:
      packages:
        - {name: stamp, version: "1"}
        - {name: stamp, version: "2", constrains: ["stamp <2"]}
      specs_to_add: [stamp]
    output:
      final_state: [stamp-1-0]

  - name: a build glob may hold periods
    id: REP15
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-glob]
    description: Only the star is special. The other build has the higher number.
    provenance: {url: "https://github.com/mamba-org/mamba/pull/3735"}
    xfail_solvers: {"micromamba >=2,<2.0.6": refused}
    xfail_reason: Finds no record for a build glob with periods in it.
    input:
      packages:
        - {name: lib, version: "2.3", build: py3.10_cuda11.8_0}
        - {name: lib, version: "2.3", build: py3.10_cpu_1, build_number: 1}
      specs_to_add: ["lib=2.3=py3.10_cuda11.8*"]
    output:
      final_state: [lib-2.3-py3.10_cuda11.8_0]

  - name: a lone star may come before a fuzzy clause
    id: REP16
    kind: solve
    tags: [core, version-matching]
    cites: [CEP29-any-version, CEP29-fuzzy]
    description: Tools that merge two specs write this. The star takes away nothing.
    provenance: {url: "https://github.com/mamba-org/mamba/pull/4046"}
    xfail_solvers: {"micromamba >=2,<2.3.2": refused, pixi: "crash:ProgramError"}
    xfail_reason:
      micromamba: Misreads a fuzzy clause that follows a lone star.
      pixi: Its manifest refuses this spelling of a version, and suggests another.
    input:
      packages:
        - {name: lib, version: "3.12.1"}
        - {name: lib, version: "3.13.0"}
      specs_to_add: ["lib *,=3.12.*"]
    output:
      final_state: [lib-3.12.1-0]

  - name: a shard is found for a name in mixed case
    id: REP17
    kind: solve
    tags: [core, shards]
    cites: [CEP29-case, CEP16-index]
    description: >-
      The index of shards has names in lower case. The other two packages give each subdir a record,
      so that no client falls back on the whole index.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/4251"}
    xfail_solvers: {"micromamba 2.6.0": refused}
    xfail_reason: Looks for a shard under the name as it was typed.
    input:
      packages:
        - {name: types-yaml, version: "1"}
        - {name: plain, version: "1"}
        - {name: pure, version: "1", noarch: generic}
      repodata: {inline: {served_as: shards}}
      specs_to_add: [types-YAML, plain, pure]
    output:
      includes: [types-yaml]

  - name: a name in capitals may come before an exclusion
    id: REP18
    kind: solve
    tags: [core, spec-syntax]
    cites: [CEP29-case, CEP29-exclusion]
    description: Without a space after it, the name is still matched in any case.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/4064"}
    xfail_solvers: {"micromamba >=2.3.2,<2.6.1": refused, "mamba >=2.3.2,<2.6.1": refused}
    xfail_reason: Keeps the capitals of a name that two exclusions follow.
    input:
      packages:
        - {name: lib, version: "3.5.1"}
        - {name: lib, version: "3.6.1"}
        - {name: lib, version: "3.7.1"}
      specs_to_add: ["LIB!=3.6.*,!=3.7.*"]
    output:
      final_state: [lib-3.5.1-0]
