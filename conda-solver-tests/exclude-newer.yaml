# Leaving out records that appeared after a date (CEP 47). 1700000000000 is in November 2023, and
# 1720000000000 in July 2024.
format_version: 1

sources:
  - &cep_47
    node_id: cep-0047.md
    commit: c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d
    url: https://github.com/conda/ceps/blob/c6ae4d9dc885da2043a5cd6c0b977663f4b64b8d/cep-0047.md?plain=1#L54-L78

tests:
  - name: a record built after the date is left out
    id: AGE01
    kind: solve
    tags: [core, exclude-newer]
    cites: [CEP47-fallback]
    description: Neither record has an indexed_timestamp.
    provenance: *cep_47
    input:
      packages:
        - {name: lib, version: "1", timestamp: 1700000000000}
        - {name: lib, version: "2", timestamp: 1720000000000}
      exclude_newer: 2024-01-01T00:00:00Z
      specs_to_add: [lib]
    output:
      final_state: [lib-1-0]

  - name: the date of indexing may outrank the date of building
    id: AGE02
    kind: solve
    tags: [core, exclude-newer, disputed]
    cites: [CEP47-prefer]
    description: >-
      Version 2 claims an early build, and reached the channel after the date. The text advises to
      leave it out, and the solvers take it, so either answer passes.
    provenance: *cep_47
    input:
      packages:
        - {name: lib, version: "1", timestamp: 1700000000000, indexed_timestamp: 1700000000000}
        - {name: lib, version: "2", timestamp: 1700000000000, indexed_timestamp: 1720000000000}
      exclude_newer: 2024-01-01T00:00:00Z
      specs_to_add: [lib]
    output:
      includes: [lib]

  - name: a late dependency rules out an early dependant
    id: AGE03
    kind: solve
    tags: [core, exclude-newer]
    cites: [CEP47-fallback]
    description: The date applies to every record, and not only to those requested.
    provenance: *cep_47
    input:
      packages:
        - {name: lib, version: "1", timestamp: 1700000000000}
        - {name: lib, version: "2", timestamp: 1720000000000}
        - {name: app, version: "1", depends: [lib], timestamp: 1700000000000}
        - {name: app, version: "2", depends: ["lib >=2"], timestamp: 1700000000000}
      exclude_newer: 2024-01-01T00:00:00Z
      specs_to_add: [app]
    output:
      final_state: [lib-1-0, app-1-0]
      ordered: false

  - name: an exact request does not lift the date
    id: AGE04
    kind: unsatisfiable
    tags: [core, exclude-newer]
    cites: [CEP47-fallback]
    description: The only match is too new.
    provenance: *cep_47
    input:
      packages:
        - {name: lib, version: "1", timestamp: 1700000000000}
        - {name: lib, version: "2", timestamp: 1720000000000}
      exclude_newer: 2024-01-01T00:00:00Z
      specs_to_add: ["lib==2"]
    error: {}

  - name: a late rebuild leaves its version on offer
    id: AGE05
    kind: solve
    tags: [core, exclude-newer]
    cites: [CEP47-fallback]
    description: The date applies to each build.
    provenance: *cep_47
    input:
      packages:
        - {name: lib, version: "1", timestamp: 1700000000000}
        - {name: lib, version: "2", build: a_0, timestamp: 1700000000000}
        - {name: lib, version: "2", build: a_1, build_number: 1, timestamp: 1720000000000}
      exclude_newer: 2024-01-01T00:00:00Z
      specs_to_add: [lib]
    output:
      final_state: [lib-2-a_0]
