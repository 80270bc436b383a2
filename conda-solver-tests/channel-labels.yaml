# Channels such as main/label/dev.
format_version: 1

sources:
  - &cep_26
    node_id: cep-0026.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0026.md?plain=1#L38-L198

tests:
  - name: a label is a channel of its own
    id: LAB01
    kind: solve
    tags: [core, channel-labels]
    cites: [CEP26-label]
    description: Only the label is listed, so the newer record of the main channel is out of reach.
    provenance: *cep_26
    input:
      packages:
        - {name: tool, version: "2", channel: main}
        - {name: tool, version: "1", channel: main/label/dev}
      channels: [main/label/dev]
      repodata: {main: {}}
      specs_to_add: [tool]
    output:
      final_state: ["main/label/dev::tool-1-0"]

  - name: a request can name a label
    id: LAB02
    kind: solve
    tags: [core, channel-labels]
    cites: [CEP26-label, CEP29-channel-group]
    description: The main channel is first and newer, and its name is the start of the label's.
    provenance: {url: "https://github.com/conda/conda/issues/11362"}
    input:
      packages:
        - {name: tool, version: "2", channel: main}
        - {name: tool, version: "1", channel: main/label/dev}
      channel_priority: disabled
      specs_to_add: ["main/label/dev::tool"]
    output:
      final_state: ["main/label/dev::tool-1-0"]

  - name: a request for a channel leaves its labels out
    id: LAB03
    kind: solve
    tags: [core, channel-labels]
    cites: [CEP26-label, CEP29-channel-text]
    description: The label is first and newer, and its address begins with the channel's.
    provenance: *cep_26
    input:
      packages:
        - {name: tool, version: "2", channel: main/label/dev}
        - {name: tool, version: "1", channel: main}
      channel_priority: disabled
      specs_to_add: ["main::tool"]
    output:
      final_state: ["main::tool-1-0"]

  - name: a subdir can follow a label
    id: LAB04
    kind: solve
    tags: [core, channel-labels]
    cites: [CEP26-label, CEP29-subdir]
    description: Only the last part of the path is a subdir, because only that is a known one.
    provenance: {url: "https://github.com/mamba-org/mamba/pull/2300"}
    input:
      packages:
        - {name: tool, version: "2", channel: main}
        - {name: tool, version: "1", channel: main/label/dev}
      channel_priority: disabled
      specs_to_add: ["main/label/dev/linux-64::tool"]
    output:
      final_state: ["main/label/dev::tool-1-0"]

  - name: a label may hold a slash
    id: LAB05
    kind: solve
    tags: [core, channel-labels]
    cites: [CEP26-label]
    description: Labels are often named after a branch.
    provenance: *cep_26
    input:
      packages:
        - {name: tool, version: "2", channel: main/label/team}
        - {name: tool, version: "1", channel: main/label/team/next}
      channel_priority: disabled
      specs_to_add: ["main/label/team/next::tool"]
    output:
      final_state: ["main/label/team/next::tool-1-0"]

  - name: strict priority tells a label from its channel
    id: LAB06
    kind: solve
    tags: [core, channel-labels]
    rule: priority
    cites: [CEP26-label]
    description: >-
      The label is first and has the name, so the newer record of the main channel is hidden.
    provenance: *cep_26
    input:
      packages:
        - {name: tool, version: "1", channel: main/label/old}
        - {name: tool, version: "2", channel: main}
      channel_priority: strict
      specs_to_add: [tool]
    output:
      final_state: ["main/label/old::tool-1-0"]

  - name: a request for a label does not open it to dependencies
    id: LAB07
    kind: unsatisfiable
    tags: [core, channel-labels]
    rule: priority
    description: >-
      The binding needs the candidate of its core, and under strict priority the main channel hides
      that.
    provenance: {url: "https://github.com/prefix-dev/pixi/issues/2044"}
    input:
      packages:
        - {name: core, version: "18", channel: main}
        - {name: core, version: "19rc3", channel: main/label/rc}
        - {name: binding, version: "19rc3", channel: main/label/rc, depends: ["core 19rc3"]}
      channel_priority: strict
      specs_to_add: ["main/label/rc::binding"]
    error: {}
