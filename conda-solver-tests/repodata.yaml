# How a channel's index is laid out and served: its keys, compression, base_url, removed and v3.
format_version: 1

sources:
  - &cep_15
    node_id: cep-0015.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0015.md?plain=1#L23-L53
  - &cep_36
    node_id: cep-0036.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0036.md?plain=1#L26-L81
  - &cep_48
    node_id: cep-0048.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0048.md?plain=1#L37-L72

tests:
  - name: an index may be served only compressed
    id: REPO01
    kind: solve
    tags: [core, repodata]
    cites: [CEP36-zst]
    description: The plain file answers 404.
    provenance: *cep_36
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: app, version: "1", depends: [lib], noarch: generic}
      repodata: {inline: {served_as: zst}}
      specs_to_add: [app]
    output:
      final_state: [lib-1-0, app-1-0]
      ordered: false

  - name: a compressed and a plain channel work together
    id: REPO02
    kind: solve
    tags: [core, repodata]
    cites: [CEP36-zst]
    description: What one channel offers says nothing about the next.
    provenance: *cep_36
    input:
      packages:
        - {name: app, version: "1", channel: packed, depends: [lib]}
        - {name: lib, version: "1", channel: plain}
      repodata: {packed: {served_as: zst}}
      specs_to_add: [app]
    output:
      final_state: [lib-1-0, app-1-0]
      ordered: false

  - name: an absolute base_url locates the packages
    id: REPO03
    kind: solve
    tags: [core, repodata]
    cites: [CEP15-prefix]
    description: >-
      The files are on another host, and the records still belong to this channel. Nothing is
      downloaded.
    provenance: *cep_15
    input:
      packages:
        - {name: app, version: "1"}
      repodata: {inline: {base_url: "https://files.invalid/pool/"}}
      specs_to_add: [app]
    output:
      final_state: ["inline::app-1-0"]

  - name: a relative base_url locates the packages
    id: REPO04
    kind: solve
    tags: [core, repodata]
    cites: [CEP15-relative]
    description: The path is resolved against the address of the repodata.
    provenance: *cep_15
    xfail_solvers:
      classic: invalid:url
      libmamba: crash:ParseError
      micromamba >=2.9: crash:ProgramError
      mamba: crash:ProgramError
    xfail_reason:
      classic: Does not resolve a relative base_url.
      libmamba: Crashes on a relative base_url.
      micromamba: Crashes on a relative base_url.
      mamba: Crashes on a relative base_url.
    input:
      packages:
        - {name: app, version: "1"}
      repodata: {inline: {base_url: ../pool/}}
      specs_to_add: [app]
    output:
      final_state: ["inline::app-1-0"]

  - name: a base_url counts for its own subdir alone
    id: REPO05
    kind: solve
    tags: [core, repodata]
    cites: [CEP15-default, CEP15-prefix]
    description: The noarch index has none, so its file lies beside it.
    provenance: *cep_15
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: app, version: "1", depends: [lib], noarch: generic}
      repodata: {inline/linux-64: {base_url: "https://files.invalid/pool/"}}
      specs_to_add: [app]
    output:
      final_state: [lib-1-0, app-1-0]
      ordered: false

  - name: a request for a channel finds records with a base_url
    id: REPO06
    kind: solve
    tags: [core, repodata]
    cites: [CEP15-prefix, CEP29-channel-name]
    description: A record's channel is where its index is, and not where its file is.
    provenance: *cep_15
    xfail_solvers:
      libmamba: refused
      micromamba >=2.6.0: invalid:url
      mamba: refused
    xfail_reason:
      libmamba: Does not find the records of a named channel that has a base_url.
      micromamba: Ignores base_url when the request names the channel.
      mamba: Does not find the records of a named channel that has a base_url.
    input:
      packages:
        - {name: lib, version: "2", channel: first}
        - {name: lib, version: "1", channel: second}
      channel_priority: disabled
      repodata: {second: {base_url: "https://files.invalid/pool/"}}
      specs_to_add: ["second::lib"]
    output:
      final_state: ["second::lib-1-0"]

  - name: a removed file is not offered
    id: REPO07
    kind: solve
    tags: [core, repodata]
    cites: [CEP36-removed]
    description: The index names the file of version 2, and has no record for it.
    provenance: *cep_36
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2", removed: true}
      specs_to_add: [lib]
    output:
      final_state: [lib-1-0]

  - name: a file that is both listed and removed breaks nothing
    id: REPO08
    kind: solve
    tags: [core, repodata, disputed]
    cites: [CEP36-removed]
    description: >-
      The index contradicts itself about version 2. rattler passes the record over, conda and
      libmamba offer it, and either answer passes.
    provenance: *cep_36
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2", removed: true, still_listed: true}
      specs_to_add: [lib]
    output:
      includes: [lib]

  - name: removing the conda file uncovers its twin
    id: REPO09
    kind: solve
    tags: [core, repodata]
    cites: [CEP36-removed, CEP36-formats]
    description: removed lists files, and the tarball of the same build is another file.
    provenance: *cep_36
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
        - {name: lib, version: "2", format: conda, removed: true}
      specs_to_add: [lib]
    output:
      final_state: [lib-2-0.tar.bz2]

  - name: an installed record outlives its removal
    id: REPO10
    kind: solve_for_diff
    tags: [conda-policy, repodata]
    cites: [CEP36-removed]
    description: >-
      A withdrawn file changes what is on offer, and an unrelated install leaves it in place.
    provenance: *cep_36
    input:
      packages:
        - {name: lib, version: "1"}
        - {name: lib, version: "2", removed: true}
        - {name: tool, version: "1"}
      prefix: [lib-2-0]
      history_specs: [lib]
      specs_to_add: [tool]
    output:
      link_precs: [tool-1-0]

  - name: a v3 record competes with the older records
    id: REPO11
    kind: solve
    tags: [core, repodata]
    cites: [CEP48-records, CEP48-revisions]
    description: The newest version is under the new key alone.
    provenance: *cep_48
    xfail_solvers:
      pixi: crash:ProgramError
    xfail_reason: Cannot parse an index whose repodata_revisions is a mapping, as CEP 48 has it.
    input:
      packages:
        - {name: tool, version: "1"}
        - {name: tool, version: "2", v3: true}
      specs_to_add: [tool]
    output:
      final_state: [tool-2-0]

  - name: a v3 record has no advantage
    id: REPO12
    kind: solve
    tags: [core, repodata]
    cites: [CEP48-records]
    description: The key is a place in the file, and no rank.
    provenance: *cep_48
    xfail_solvers:
      pixi: crash:ProgramError
    xfail_reason: Cannot parse an index whose repodata_revisions is a mapping, as CEP 48 has it.
    input:
      packages:
        - {name: tool, version: "1", v3: true}
        - {name: tool, version: "2"}
      specs_to_add: [tool]
    output:
      final_state: [tool-2-0]

  - name: a v3 record gets its extension from its key
    id: REPO13
    kind: solve
    tags: [core, repodata]
    cites: [CEP48-records]
    description: The index has neither file name in full.
    provenance: *cep_48
    xfail_solvers:
      pixi: crash:ProgramError
    xfail_reason: Cannot parse an index whose repodata_revisions is a mapping, as CEP 48 has it.
    input:
      packages:
        - {name: lib, version: "1", v3: true}
        - {name: app, version: "1", depends: [lib], v3: true, format: conda}
      specs_to_add: [app]
    output:
      final_state: [lib-1-0.tar.bz2, app-1-0.conda]
      ordered: false

  - name: an older record can depend on a v3 record
    id: REPO14
    kind: solve
    tags: [core, repodata]
    cites: [CEP48-records]
    description: Both parts of the file form one index.
    provenance: *cep_48
    xfail_solvers:
      pixi: crash:ProgramError
    xfail_reason: Cannot parse an index whose repodata_revisions is a mapping, as CEP 48 has it.
    input:
      packages:
        - {name: lib, version: "1", v3: true}
        - {name: app, version: "1", depends: [lib]}
      specs_to_add: [app]
    output:
      final_state: [lib-1-0, app-1-0]
      ordered: false

  - name: the specs of a v3 record are in brackets
    id: REPO15
    kind: solve
    tags: [core, repodata]
    cites: [CEP48-specs]
    description: The version, the build and the build number each rule out one record.
    provenance: *cep_48
    xfail_solvers:
      pixi: crash:ProgramError
    xfail_reason: Cannot parse an index whose repodata_revisions is a mapping, as CEP 48 has it.
    input:
      packages:
        - {name: lib, version: "1", build: cpu_a, build_number: 1}
        - {name: lib, version: "1", build: cpu_b, build_number: 2}
        - {name: lib, version: "1", build: gpu_a, build_number: 1}
        - {name: lib, version: "2", build: cpu_a, build_number: 1}
        - name: app
          version: "1"
          depends: ['lib[version="1.*",build="cpu*",build_number=1]']
          v3: true
      specs_to_add: [app]
    output:
      final_state: [lib-1-cpu_a, app-1-0]
      ordered: false

  - name: a v3 record carries groups and conditions
    id: REPO16
    kind: solve
    tags: [core, repodata]
    cites: [CEP48-new-fields, CEP48-specs, CEP44-union]
    description: This is the form in which channels publish them.
    provenance: *cep_48
    xfail_solvers: {rattler: refused}
    xfail_reason: Does not load a package that only a group of extras names.
    input:
      packages:
        - {name: chart, version: "1"}
        - {name: shim, version: "1"}
        - name: app
          version: "1"
          depends: ['shim[when="__win"]']
          v3: true
          indexed_timestamp: 1780000000000
          extra_depends: {plot: [chart]}
        - {name: suite, version: "1", depends: ["app[extras=[plot]]"], v3: true}
      specs_to_add: [suite]
    output:
      final_state: [chart-1-0, app-1-0, suite-1-0]
      ordered: false

  - name: an index needs no key but its records
    id: REPO17
    kind: solve
    tags: [core, repodata]
    cites: [CEP36-optional-keys, CEP36-version]
    description: The file has packages.conda alone, without info, packages or a version.
    provenance: *cep_36
    input:
      channels: [bundled-sparse]
      specs_to_add: [sparse]
    output:
      final_state: [sparse-1-0]

  - name: an empty object is an empty index
    id: REPO18
    kind: solve
    tags: [core, repodata]
    cites: [CEP36-optional-keys, CEP26-noarch]
    description: The channel's one file is "{}", and the request is met by another channel.
    provenance: *cep_36
    input:
      packages:
        - {name: app, version: "1"}
      channels: [bundled-no-keys, inline]
      specs_to_add: [app]
    output:
      final_state: [app-1-0]

  - name: an empty file is an empty index
    id: REPO19
    kind: solve
    tags: [core, repodata]
    cites: [CEP36-empty-file]
    description: The channel's one file has no bytes, and the request is met by another channel.
    provenance: *cep_36
    xfail_solvers:
      classic: crash:JSONDecodeError
      rattler: crash:OSError
      pixi: crash:ProgramError
      py-rattler: crash:GatewayError
    xfail_reason: Crashes on an index of no bytes.
    input:
      packages:
        - {name: app, version: "1"}
      channels: [bundled-no-bytes, inline]
      specs_to_add: [app]
    output:
      final_state: [app-1-0]

  - name: unknown keys in an index are ignored
    id: REPO20
    kind: solve
    tags: [core, repodata]
    cites: [CEP36-unknown-keys, CEP36-record-keys]
    description: >-
      The record has a key of a later standard, and version 2 is under a top-level key that no
      standard has.
    provenance: *cep_36
    input:
      channels: [bundled-later-keys]
      specs_to_add: [later]
    output:
      final_state: [later-1-0]
