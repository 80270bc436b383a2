# Channels that serve one file for each package name (CEP 16).
format_version: 1

sources:
  - &cep_16
    node_id: cep-0016.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0016.md?plain=1#L63-L182

tests:
  - name: a sharded channel gives its newest record
    id: SHARD01
    kind: solve
    tags: [core, shards]
    cites: [CEP16-index, CEP16-hashes]
    description: There is no repodata.json to fall back on, and the index of noarch is empty.
    provenance: *cep_16
    xfail_solvers:
      micromamba: crash:ProgramError
    xfail_reason: Needs repodata.json for a subdir whose shards give it no record.
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2", md5: "11111111111111111111111111111111"}
      repodata: {inline: {served_as: shards}}
      specs_to_add: [lib]
    output:
      final_state: [lib-2-0]

  - name: shards are followed to any depth
    id: SHARD02
    kind: solve
    tags: [core, shards]
    cites: [CEP16-recursion]
    description: The request names only the first of four shards.
    provenance: *cep_16
    input:
      packages:
        - {name: base, version: "1"}
        - {name: lib, version: "1", depends: [base]}
        - {name: engine, version: "1", depends: [lib]}
        - {name: app, version: "1", depends: [engine]}
      repodata: {inline/linux-64: {served_as: shards}}
      specs_to_add: [app]
    output:
      final_state: [base-1-0, lib-1-0, engine-1-0, app-1-0]
      ordered: false

  - name: shards are followed from every candidate
    id: SHARD03
    kind: solve
    tags: [core, shards]
    cites: [CEP16-recursion]
    description: Only the older app needs legacy, and the newer one cannot be installed.
    provenance: *cep_16
    input:
      packages:
        - {name: legacy, version: "1"}
        - {name: lib, version: "1"}
        - {name: app, version: "1", depends: [legacy]}
        - {name: app, version: "2", depends: ["lib >=2"]}
      repodata: {inline/linux-64: {served_as: shards}}
      specs_to_add: [app]
    output:
      final_state: [legacy-1-0, app-1-0]
      ordered: false

  - name: a name may have a shard in two subdirs
    id: SHARD04
    kind: solve
    tags: [core, shards]
    cites: [CEP16-subdirs]
    description: The platform's shard has a match, and the newer record is in noarch.
    provenance: *cep_16
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2", noarch: generic}
        - {name: app, version: "1", depends: [lib]}
      repodata: {inline: {served_as: shards}}
      specs_to_add: [app]
    output:
      final_state: [lib-2-0, app-1-0]
      ordered: false

  - name: a cycle of shards ends
    id: SHARD05
    kind: solve
    tags: [core, shards]
    cites: [CEP16-recursion]
    description: Each shard names the other.
    provenance: *cep_16
    input:
      packages:
        - {name: left, version: "1", depends: [right]}
        - {name: right, version: "1", depends: [left]}
      repodata: {inline/linux-64: {served_as: shards}}
      specs_to_add: [left]
    output:
      final_state: [left-1-0, right-1-0]
      ordered: false

  - name: a name without a shard rules out only its dependants
    id: SHARD06
    kind: solve
    tags: [core, shards]
    cites: [CEP16-index]
    description: The index has no entry for what version 2 needs.
    provenance: *cep_16
    absent: [ghost]
    input:
      packages:
        - {name: app, version: "1"}
        - {name: app, version: "2", depends: [ghost]}
      repodata: {inline/linux-64: {served_as: shards}}
      specs_to_add: [app]
    output:
      final_state: [app-1-0]

  - name: a shard has records of both formats
    id: SHARD07
    kind: solve
    tags: [core, shards]
    cites: [CEP16-shard]
    description: The newest lib is a tarball, and the newest app is a conda file.
    provenance: *cep_16
    input:
      packages:
        - {name: lib, version: "1", format: conda}
        - {name: lib, version: "2"}
        - {name: app, version: "1", depends: [lib]}
        - {name: app, version: "2", depends: [lib], format: conda}
      repodata: {inline/linux-64: {served_as: shards}}
      specs_to_add: [app]
    output:
      final_state: [lib-2-0.tar.bz2, app-2-0.conda]
      ordered: false

  - name: the conda file wins between twins in a shard
    id: SHARD08
    kind: solve
    tags: [conda-policy, shards]
    cites: [CEP16-shard]
    description: The choice of format does not depend on how the index is served.
    provenance: {url: "https://github.com/conda/conda-libmamba-solver/issues/778"}
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "1", format: conda}
      repodata: {inline/linux-64: {served_as: shards}}
      specs_to_add: [lib]
    output:
      final_state: [lib-1-0.conda]

  - name: a shard lists its removed files
    id: SHARD09
    kind: solve
    tags: [core, shards]
    cites: [CEP16-removed]
    description: Version 2 is named in the shard, and has no record there.
    provenance: *cep_16
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2", removed: true}
      repodata: {inline/linux-64: {served_as: shards}}
      specs_to_add: [lib]
    output:
      final_state: [lib-1-0]

  - name: the base_url of a shard index may be relative
    id: SHARD10
    kind: solve
    tags: [core, shards]
    cites: [CEP16-base-url]
    description: The packages are in a pool beside the subdir, and the shards are not.
    provenance: *cep_16
    xfail_solvers:
      rattler: invalid:url
    xfail_reason: Ignores the base_url of a shard index.
    input:
      packages:
        - {name: app, version: "1"}
      repodata: {inline/linux-64: {served_as: shards, base_url: ../pool/}}
      specs_to_add: [app]
    output:
      final_state: ["inline::app-1-0"]

  - name: shards are followed through a selected group
    id: SHARD11
    kind: solve
    tags: [core, shards]
    cites: [CEP16-recursion, CEP44-union]
    description: chart is named in extra_depends alone.
    provenance: *cep_16
    xfail_solvers: {rattler: refused}
    xfail_reason: Does not load a package that only a group of extras names.
    input:
      packages:
        - {name: chart, version: "1"}
        - {name: app, version: "1", extra_depends: {plot: [chart]}}
        - {name: suite, version: "1", depends: ["app[extras=[plot]]"]}
      repodata: {inline: {served_as: shards}}
      specs_to_add: [suite]
    output:
      final_state: [chart-1-0, app-1-0, suite-1-0]
      ordered: false

  - name: a shard can hold v3 records
    id: SHARD12
    kind: solve
    tags: [core, shards]
    cites: [CEP16-shard, CEP48-records]
    description: The newest version is under the shard's own v3 key.
    provenance: *cep_16
    xfail_solvers:
      pixi: crash:ProgramError
    xfail_reason: Cannot parse an index whose repodata_revisions is a mapping, as CEP 48 has it.
    input:
      packages:
        - {name: tool, version: "1"}
        - {name: tool, version: "2", v3: true}
      repodata: {inline: {served_as: shards}}
      specs_to_add: [tool]
    output:
      final_state: [tool-2-0]

  - name: a plain channel can depend on a sharded one
    id: SHARD13
    kind: solve
    tags: [core, shards]
    cites: [CEP16-recursion]
    description: >-
      The names to fetch come from records that are in no shard, and the path crosses twice.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/4368"}
    xfail_solvers: {micromamba: refused}
    xfail_reason: Misses a shard that a plain channel leads back to.
    input:
      packages:
        - {name: app, version: "1", channel: flat, depends: [array]}
        - {name: array, version: "1", channel: sharded, depends: [helper]}
        - {name: helper, version: "1", channel: flat, depends: [base]}
        - {name: base, version: "1", channel: sharded}
      repodata: {sharded/linux-64: {served_as: shards}}
      specs_to_add: [app]
    output:
      final_state: [base-1-0, helper-1-0, array-1-0, app-1-0]
      ordered: false

  - name: pip comes with python from shards
    id: SHARD14
    kind: solve
    tags: [conda-policy, shards]
    description: The setting adds the dependency, so no record leads to the shard of pip.
    provenance: {url: "https://github.com/conda/conda-libmamba-solver/issues/918"}
    input:
      packages:
        - {name: python, version: "3.12.1"}
        - {name: pip, version: "24", depends: [python], noarch: python}
      repodata: {inline: {served_as: shards}}
      add_pip: true
      specs_to_add: [python]
    output:
      final_state: [python-3.12.1-0, pip-24-0]
      ordered: false

  - name: update-all fetches the shards of what is installed
    id: SHARD15
    kind: solve
    tags: [conda-policy, shards]
    description: The request names nothing, so the prefix has to supply the names.
    provenance: {url: "https://github.com/mamba-org/mamba/issues/4240"}
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: tool, version: "1", depends: [lib]}
        - {name: tool, version: "2", depends: [lib]}
      repodata: {inline/linux-64: {served_as: shards}}
      prefix: [lib-1-0, tool-1-0]
      history_specs: [tool]
      command: update
      update_modifier: update_all
    output:
      final_state: [lib-2-0, tool-2-0]
      ordered: false
