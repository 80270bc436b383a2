# Channels that bring in other channels (CEP 42). The user lists only the channels under "channels".
format_version: 1

sources:
  - &cep_42
    node_id: cep-0042.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0042.md?plain=1#L39-L138

tests:
  - name: a base supplies dependencies
    id: REL01
    kind: solve
    tags: [core, channel-relations]
    cites: [CEP42-base, CEP42-reference, CEP42-subdirs]
    description: The user lists bio alone, and app needs a record from each subdir of its base.
    provenance: *cep_42
    input:
      packages:
        - {name: app, version: "1", channel: bio, depends: [lib, data]}
        - {name: lib, version: "1", channel: forge}
        - {name: data, version: "1", channel: forge, noarch: generic}
      channels: [bio]
      repodata: {bio: {channel_relations: {base: ../forge}}}
      specs_to_add: [app]
    output:
      final_state: ["forge::lib-1-0", "forge::data-1-0", "bio::app-1-0"]
      ordered: false

  - name: a base ranks above the channel that names it
    id: REL02
    kind: solve
    tags: [core, channel-relations]
    cites: [CEP42-base]
    description: The listed channel has the newer record, and comes second.
    provenance: *cep_42
    input:
      packages:
        - {name: lib, version: "2", channel: bio}
        - {name: lib, version: "1", channel: forge}
      channels: [bio]
      channel_priority: strict
      repodata: {bio: {channel_relations: {base: ../forge}}}
      specs_to_add: [lib]
    output:
      final_state: ["forge::lib-1-0"]

  - name: a label can override its own channel
    id: REL03
    kind: solve
    tags: [core, channel-relations]
    cites: [CEP42-overrides, CEP42-reference]
    description: >-
      The label wins where it has the name, and the channel two levels up supplies the rest.
    provenance: *cep_42
    input:
      packages:
        - {name: app, version: "1", channel: forge/label/rc, depends: [lib]}
        - {name: app, version: "2", channel: forge, depends: [lib]}
        - {name: lib, version: "1", channel: forge}
      channels: [forge/label/rc]
      channel_priority: strict
      repodata: {forge/label/rc: {channel_relations: {overrides: ../..}}}
      specs_to_add: [app]
    output:
      final_state: ["forge::lib-1-0", "forge/label/rc::app-1-0"]
      ordered: false

  - name: a channel can lie between its base and what it overrides
    id: REL04
    kind: solve
    tags: [core, channel-relations]
    cites: [CEP42-base, CEP42-overrides, CEP42-sort]
    description: Each name is in two neighbouring channels, and the lower one has the newer record.
    provenance: *cep_42
    input:
      packages:
        - {name: one, version: "1", channel: top}
        - {name: one, version: "2", channel: mine}
        - {name: two, version: "1", channel: mine}
        - {name: two, version: "2", channel: low}
        - {name: three, version: "1", channel: low}
      channels: [mine]
      channel_priority: strict
      repodata: {mine: {channel_relations: {base: ../top, overrides: ../low}}}
      specs_to_add: [one, two, three]
    output:
      final_state: ["top::one-1-0", "mine::two-1-0", "low::three-1-0"]
      ordered: false

  - name: the base of a base comes first
    id: REL05
    kind: solve
    tags: [core, channel-relations]
    cites: [CEP42-recursion, CEP42-sort]
    description: The listed channel does not name forge.
    provenance: *cep_42
    input:
      packages:
        - {name: lib, version: "3", channel: lab}
        - {name: lib, version: "2", channel: bio}
        - {name: lib, version: "1", channel: forge}
      channels: [lab]
      channel_priority: strict
      repodata:
        lab: {channel_relations: {base: ../bio}}
        bio: {channel_relations: {base: ../forge}}
      specs_to_add: [lib]
    output:
      final_state: ["forge::lib-1-0"]

  - name: the order of the user beats a relation
    id: REL06
    kind: solve
    tags: [core, channel-relations]
    cites: [CEP42-user-order, CEP42-listed-once]
    description: forge is the base of bio, and the user lists it second.
    provenance: *cep_42
    input:
      packages:
        - {name: lib, version: "1", channel: bio}
        - {name: lib, version: "2", channel: forge}
      channels: [bio, forge]
      channel_priority: strict
      repodata: {bio: {channel_relations: {base: ../forge}}}
      specs_to_add: [lib]
    output:
      final_state: ["bio::lib-1-0"]

  - name: a relation cannot undo an order across three channels
    id: REL07
    kind: solve
    tags: [core, channel-relations]
    cites: [CEP42-user-order]
    description: >-
      The first and the last channel are no neighbours in the list, and their order holds all the
      same.
    provenance: *cep_42
    input:
      packages:
        - {name: lib, version: "1", channel: bio}
        - {name: tool, version: "1", channel: middle}
        - {name: lib, version: "2", channel: forge}
      channels: [bio, middle, forge]
      channel_priority: strict
      repodata: {bio: {channel_relations: {base: ../forge}}}
      specs_to_add: [lib]
    output:
      final_state: ["bio::lib-1-0"]

  - name: a shared base ranks above both channels
    id: REL08
    kind: solve
    tags: [core, channel-relations]
    cites: [CEP42-merge]
    description: forge is reached twice, and the relation of the first channel puts it on top.
    provenance: *cep_42
    input:
      packages:
        - {name: lib, version: "2", channel: bio}
        - {name: lib, version: "3", channel: geo}
        - {name: lib, version: "1", channel: forge}
      channels: [bio, geo]
      channel_priority: strict
      repodata:
        bio: {channel_relations: {base: ../forge}}
        geo: {channel_relations: {base: ../forge}}
      specs_to_add: [lib]
    output:
      final_state: ["forge::lib-1-0"]

  - name: a relation in noarch alone counts
    id: REL09
    kind: solve
    tags: [core, channel-relations]
    cites: [CEP42-subdirs, CEP42-recursion]
    description: The platform's index declares nothing, and the base is read for that platform too.
    provenance: *cep_42
    input:
      packages:
        - {name: app, version: "1", channel: bio, depends: [lib]}
        - {name: lib, version: "1", channel: forge}
      channels: [bio]
      repodata: {bio/noarch: {channel_relations: {base: ../forge}}}
      specs_to_add: [app]
    output:
      final_state: ["forge::lib-1-0", "bio::app-1-0"]
      ordered: false

  - name: a shard index declares relations
    id: REL10
    kind: solve
    tags: [core, channel-relations]
    cites: [CEP42-shards]
    description: There is no repodata.json in which to find them.
    provenance: *cep_42
    input:
      packages:
        - {name: app, version: "1", channel: bio, depends: [lib]}
        - {name: lib, version: "1", channel: forge}
      channels: [bio]
      repodata: {bio: {served_as: shards, channel_relations: {base: ../forge}}}
      specs_to_add: [app]
    output:
      final_state: ["forge::lib-1-0", "bio::app-1-0"]
      ordered: false

  - name: channels that are each other's base are refused
    id: REL11
    kind: unsatisfiable
    tags: [core, channel-relations]
    cites: [CEP42-cycle]
    description: The request alone is easy to meet, and the channels have no order.
    provenance: *cep_42
    xfail_solvers:
      py-rattler: invalid:channels
    xfail_reason: Solves although the relations contradict each other.
    input:
      packages:
        - {name: app, version: "1", channel: bio}
        - {name: lib, version: "1", channel: forge}
      channels: [bio]
      repodata:
        bio: {channel_relations: {base: ../forge}}
        forge: {channel_relations: {base: ../bio}}
      specs_to_add: [app]
    error: {}

  - name: one channel cannot be both base and overridden
    id: REL12
    kind: unsatisfiable
    tags: [core, channel-relations]
    cites: [CEP42-same-target]
    description: >-
      The user's order would settle the matter, and the declaration is an error all the same.
    provenance: *cep_42
    xfail_solvers:
      py-rattler: invalid:channels
    xfail_reason: Solves although the relations contradict each other.
    input:
      packages:
        - {name: app, version: "1", channel: bio}
        - {name: lib, version: "1", channel: forge}
      channels: [bio, forge]
      repodata: {bio: {channel_relations: {base: ../forge, overrides: ../forge}}}
      specs_to_add: [app]
    error: {}

  - name: an unknown relation is ignored
    id: REL13
    kind: solve
    tags: [core, channel-relations]
    cites: [CEP42-unknown-keys]
    description: >-
      The index names a base, and also a channel that does not exist under a key that no standard
      has.
    provenance: *cep_42
    input:
      channels: [bundled-related]
      specs_to_add: [related]
    output:
      final_state: [sparse-1-0, related-1-0]
      ordered: false
