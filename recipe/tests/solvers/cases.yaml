tests:
  - name: a dependency holds a package back
    id: P1
    kind: solve
    input:
      packages:
        - {name: app, version: "1", depends: lib <2}
        - {name: lib, version: "1"}
        - {name: lib, version: "2"}
      specs_to_add: app
    output:
      final_state: [lib-1-0, app-1-0]
