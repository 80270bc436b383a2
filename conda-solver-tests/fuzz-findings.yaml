# Faults that `conda-solver-tests fuzz` found, as it shrank them. Each that a command line can
# express was reproduced with the plain program. docs/solvers/fuzzing.md says what it contradicts.
format_version: 1

tests:
  - name: a package that constrains away its own dependency is refused
    id: FZ001
    kind: unsatisfiable
    tags: [core, constraints]
    rule: constraint
    description: a needs f other than 3 and allows only f 3, so no state holds a.
    provenance: {origin: fuzz, seed: 1, backend: "classic 26.7.3"}
    xfail_solvers:
      classic: invalid:dependency
    xfail_reason: The constraint overwrites the dependency.
    input:
      packages:
        - {name: a, version: "3", depends: ["f !=3"], constrains: ["f ==3"]}
        - {name: f, version: "3"}
      specs_to_add: [a]
    error: {}

  - name: a requested package cannot outgrow the driver that it constrains
    id: FZ002
    kind: unsatisfiable
    tags: [core, virtual-packages]
    rule: constraint
    description: The only d rules out the __cuda that is present.
    provenance: {origin: fuzz, seed: 1, backend: "classic 26.7.3"}
    xfail_solvers:
      classic: invalid:constraint
      mamba: invalid:constraint
    xfail_reason: Ignores a constraint on a virtual package.
    input:
      packages:
        - {name: d, version: "1", build: x, constrains: ["__cuda >=2"]}
      virtual_packages: {__cuda: "1"}
      specs_to_add: [d]
    error: {}

  - name: a bare request does not lift a pin
    id: FZ003
    kind: unsatisfiable
    tags: [conda-policy, pins]
    description: The request names no version, and the only d is outside the pin.
    provenance: {origin: fuzz, seed: 1, backend: "classic 26.7.3"}
    xfail_solvers:
      classic: invalid:pin
    xfail_reason: By design, a request overrides a pin that it contradicts, with a warning.
    input:
      packages:
        - {name: d, version: "1"}
      pinned_file: ["d >1,<3"]
      specs_to_add: [d]
    error: {}

  - name: a pin does not replace the request
    id: FZ004
    kind: solve
    tags: [core, pins]
    rule: request
    description: c 1 meets both the pin and the request.
    provenance: {origin: fuzz, seed: 1, backend: "classic 26.7.3"}
    xfail_solvers:
      classic: invalid:request
    xfail_reason: Solves for the pin alone, and installs the version that the request excludes.
    input:
      packages:
        - {name: c, version: "1"}
        - {name: c, version: "2"}
      pinned_packages: ["c <3"]
      specs_to_add: ["c !=2"]
    output: {}

  - name: update-all does not bring in a package against its pin
    id: FZ005
    kind: solve
    tags: [core, pins]
    rule: pin
    description: b 3 leads to a build of e that the pin rules out, so b stays at 2.
    provenance: {origin: fuzz, seed: 1, backend: "classic 26.7.3"}
    xfail_solvers:
      classic: invalid:pin
    xfail_reason: update-all drops a pin on a package that is not in the history.
    input:
      packages:
        - {name: b, version: "2"}
        - {name: b, version: "3", depends: [d]}
        - {name: d, version: "3", depends: [e]}
        - {name: e, version: "3", build: x}
      prefix: [b-2-0]
      pinned_file: ["e * y"]
      command: update
      update_modifier: update_all
    output: {}

  - name: a pin on a dependency of another version is no obstacle
    id: FZ006
    kind: solve
    tags: [core, pins]
    rule: pin
    description: d 2 needs nothing, so the pin on c does not bind.
    provenance: {origin: fuzz, seed: 1, backend: "classic 26.7.3"}
    xfail_solvers: {classic: refused}
    xfail_reason: Turns the pin into a requirement, and refuses.
    input:
      packages:
        - {name: c, version: "2"}
        - {name: d, version: "1", depends: [c]}
        - {name: d, version: "2"}
      pinned_packages: ["c <2"]
      specs_to_add: [d]
    output: {}

  - name: a pin on a package that is only constrained is no obstacle
    id: FZ007
    kind: solve
    tags: [core, pins]
    rule: pin
    description: Neither a pin nor a constraint installs b, so d goes in alone.
    provenance: {origin: fuzz, seed: 1, backend: "classic 26.7.3"}
    xfail_solvers: {classic: refused}
    xfail_reason: Turns the pin into a requirement, and refuses.
    input:
      packages:
        - {name: b, version: "3"}
        - {name: d, version: "3", build: "y", constrains: ["b 1|3"]}
      pinned_packages: ["b <3"]
      specs_to_add: [d]
    output: {}

  - name: a removal does not move to a version that needs the removed package
    id: FZ008
    kind: solve
    tags: [core, removal]
    rule: removal
    description: Nothing installed needs a, so it can simply go.
    provenance: {origin: fuzz, seed: 1, backend: "classic 26.7.3"}
    xfail_solvers:
      classic: invalid:removal
    xfail_reason: Updates d to a version that needs a, and keeps a.
    input:
      packages:
        - {name: a, version: "2"}
        - {name: c, version: "3", depends: [d]}
        - {name: d, version: "2", build: "y"}
        - {name: d, version: "3", build: x, depends: [a]}
      prefix: [a-2-0, c-3-0, d-2-y]
      history_specs: [c]
      specs_to_remove: [a]
    output: {}

  - name: an installed and requested package is not dropped for its constraint
    id: FZ009
    kind: unsatisfiable
    tags: [core, constraints]
    rule: constraint
    description: a allows no c that exists, and both are requested.
    provenance: {origin: fuzz, seed: 1, backend: "libmamba 26.7.0"}
    xfail_solvers:
      libmamba: invalid:request
    xfail_reason: Reports success and removes a.
    input:
      packages:
        - {name: a, version: "3", constrains: ["c ==3"]}
        - {name: c, version: "1"}
      prefix: [a-3-0]
      specs_to_add: [c, a]
    error: {}

  - name: an installed and requested package is not dropped for its dependency
    id: FZ010
    kind: unsatisfiable
    tags: [core, dependencies]
    rule: dependency
    description: The request leaves only c 3, which a does not accept.
    provenance: {origin: fuzz, seed: 1, backend: "libmamba 26.7.0"}
    xfail_solvers:
      libmamba: invalid:request
    xfail_reason: Reports success and removes a.
    input:
      packages:
        - {name: a, version: "3", depends: ["c <3"]}
        - {name: c, version: "2"}
        - {name: c, version: "3"}
      prefix: [a-3-0, c-2-0]
      specs_to_add: [a, "c 1|3"]
    error: {}

  - name: update-deps refuses a conflict between requested packages
    id: FZ011
    kind: unsatisfiable
    tags: [core, update-modifiers]
    rule: constraint
    description: d allows no build of a that exists, and both are requested.
    provenance: {origin: fuzz, seed: 1, backend: "libmamba 26.7.0"}
    xfail_solvers:
      libmamba: crash:StopIteration
    xfail_reason: Drops a, and then crashes with StopIteration as it looks for it.
    input:
      packages:
        - {name: a, version: "2", build: x}
        - {name: d, version: "2", constrains: ["a * y"]}
      prefix: [a-2-x]
      specs_to_add: [a, d]
      update_modifier: update_deps
    error: {}

  - name: update-deps can bring in python for the first time
    id: FZ012
    kind: solve
    tags: [core, update-modifiers]
    rule: dependency
    description: There is nothing to update, and a needs python.
    provenance: {origin: fuzz, seed: 1, backend: "libmamba 26.7.0"}
    xfail_solvers:
      libmamba: crash:KeyError
      classic: crash:KeyError
      rattler: crash:KeyError
    xfail_reason: Crashes with a KeyError, since it takes python to be installed.
    input:
      packages:
        - {name: a, version: "3", depends: [python]}
        - {name: python, version: "3.1", build: "y"}
      specs_to_add: [a]
      update_modifier: update_deps
    output: {}

  - name: a removal respects pins
    id: FZ013
    kind: solve
    tags: [core, pins]
    rule: pin
    description: d 2 needs b, and the pin rules out d 1, so d goes too.
    provenance: {origin: fuzz, seed: 1, backend: "libmamba 26.7.0"}
    xfail_solvers:
      libmamba: invalid:pin
    xfail_reason: Replaces d with the version that the pin excludes.
    input:
      packages:
        - {name: b, version: "3"}
        - {name: d, version: "1"}
        - {name: d, version: "2", depends: [b]}
      prefix: [b-3-0, d-2-0]
      pinned_packages: ["d !=1"]
      specs_to_remove: [b]
    output: {}

  - name: a namesake in another channel does not lift a constraint
    id: FZ014
    kind: solve
    tags: [core, constraints]
    rule: constraint
    description: >-
      The installed d rules out c 3. The d of extra allows it, but has to be installed for that.
    provenance: {origin: fuzz, seed: 1, backend: "libmamba 26.7.0"}
    xfail_solvers:
      libmamba: invalid:constraint
      micromamba: invalid:constraint
      mamba: invalid:constraint
    xfail_reason: Solves with the other channel's record, and leaves the installed one in place.
    input:
      packages:
        - {name: c, version: "3"}
        - {name: d, version: "1", build: "y", channel: extra}
        - {name: d, version: "1", build: "y", constrains: ["c <3"]}
      prefix: ["inline::d-1-y"]
      specs_to_add: [c]
    output: {}

  - name: a namesake in another channel does not lift a dependency
    id: FZ015
    kind: solve
    tags: [core, dependencies]
    rule: dependency
    description: >-
      The installed e needs c below 3. The e of inline does not, but has to be installed for that.
    provenance: {origin: fuzz, seed: 3, backend: "libmamba 26.7.0"}
    xfail_solvers:
      libmamba: invalid:dependency
    xfail_reason: Solves with the other channel's record, and leaves the installed one in place.
    input:
      packages:
        - {name: b, version: "3"}
        - {name: c, version: "1"}
        - {name: c, version: "3", depends: ["f >=2"], channel: extra}
        - {name: d, version: "2", depends: ["c <2"]}
        - {name: d, version: "2", channel: extra}
        - {name: e, version: "1", depends: ["b >=2", "f >=3"]}
        - {name: e, version: "1", depends: ["c <3", "f !=1"], channel: extra}
        - {name: f, version: "3"}
      channels: [extra, inline]
      prefix: ["inline::c-1-0", "extra::e-1-0", "inline::f-3-0"]
      specs_to_add: [c]
    output: {}

  - name: a conflict among cycles is refused in bounded memory
    id: FZ016
    kind: unsatisfiable
    tags: [core, cycles]
    rule: dependency
    description: Each e needs c, which needs e below 2 and, through d, e 3.
    provenance: {origin: fuzz, seed: 2, backend: "rattler 0.2.0"}
    limits: {seconds: 30, memory_mib: 512}
    xfail_solvers: {rattler: out-of-memory, pixi: out-of-memory, py-rattler: out-of-memory}
    xfail_reason: Allocates without bound in native code, until the limit stops it.
    input:
      packages:
        - {name: c, version: "1", depends: [d, "e <2"]}
        - {name: d, version: "3", depends: ["e >=3"]}
        - {name: e, version: "1", depends: [c]}
        - {name: e, version: "3", depends: [c]}
      specs_to_add: [e]
    error: {}

  - name: a pinned package does not move to make room for a request
    id: FZ017
    kind: solve
    tags: [core, pins]
    rule: pin
    description: The pin holds b at 1, and b 1 holds d at 2.
    provenance: {origin: fuzz, seed: 5, backend: "classic 26.7.3"}
    xfail_solvers:
      classic: invalid:pin
    xfail_reason: Updates b past its pin, to get the newest d.
    input:
      packages:
        - {name: b, version: "1", depends: ["d !=3"]}
        - {name: b, version: "2"}
        - {name: d, version: "2", build: x}
        - {name: d, version: "3", build: "y"}
      prefix: [b-1-0, d-2-x]
      pinned_file: ["b <2"]
      specs_to_add: [d]
    output: {}

  - name: a constraint that fails inside a cycle is refused in bounded memory
    id: FZ018
    kind: unsatisfiable
    tags: [core, cycles]
    rule: constraint
    description: Each b leads to a and d. Then a rules out b 3, and the constraint of d rules out b 2.
    provenance: {origin: fuzz, seed: 4, backend: "rattler 0.2.0"}
    limits: {seconds: 30, memory_mib: 512}
    xfail_solvers: {rattler: out-of-memory, pixi: out-of-memory, py-rattler: out-of-memory}
    xfail_reason: Allocates without bound in native code, until the limit stops it.
    input:
      packages:
        - {name: a, version: "1", depends: [d, "b !=3"]}
        - {name: b, version: "2", depends: [c]}
        - {name: b, version: "3", depends: [d, "python >3.1,<3.3"]}
        - {name: c, version: "3", depends: [a]}
        - {name: d, version: "1", depends: [a], constrains: ["b 1|3"]}
        - {name: python, version: "3.2"}
        - {name: python, version: "3.3"}
      specs_to_add: [python, b]
    error: {}

  - name: a request whose condition is false does not hide its package
    id: FZ019
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-false]
    description: There is no b, so the second spec says nothing, and d 1 may serve a.
    provenance: {origin: fuzz, seed: 1, backend: "py-rattler 0.26.0"}
    xfail_solvers: {py-rattler: refused}
    xfail_reason: Sees only the records that the conditional request matches.
    input:
      packages:
        - {name: a, version: "3", depends: [d]}
        - {name: d, version: "1"}
      specs_to_add: [a, 'd !=1[when="a<2"]']
    output: {}

  - name: a condition that is true for a dependency without records is refused
    id: FZ020
    kind: unsatisfiable
    tags: [core, conditions]
    cites: [CEP43-true]
    description: Both versions of a lead to c, one by its dependency and one by the condition of b.
    provenance: {origin: fuzz, seed: 1, backend: "py-rattler 0.26.0"}
    xfail_solvers:
      rattler: crash:RustPanic
      pixi: crash:ProgramError
      py-rattler: crash:RustPanic
    xfail_reason: Panics on a condition in an unsatisfiable request.
    input:
      packages:
        - {name: a, version: "1", depends: [c]}
        - {name: a, version: "2"}
        - {name: b, version: "1", depends: ['c[when="a>=2 or c"]']}
      specs_to_add: [b, a]
    error: {}

  - name: a record that is passed over does not make a condition true
    id: FZ021
    kind: solve
    tags: [core, conditions]
    rule: needless
    description: No state has e, and no e is as new as 2, so nothing asks for b.
    provenance: {origin: fuzz, seed: 1, backend: "pixi 0.69.0"}
    xfail_solvers:
      pixi: not-best:needless
    xfail_reason: Takes a condition that no record meets for true.
    input:
      packages:
        - {name: b, version: "2"}
        - {name: c, version: "2", build: x}
        - {name: c, version: "2", build: y, depends: [e]}
        - {name: d, version: "3", depends: ['b[when="e>=2"]']}
        - {name: e, version: "1", depends: [__cuda]}
      specs_to_add: [c, d]
    output: {}

  - name: a condition that no record meets does not hold a version back
    id: FZ022
    kind: solve
    tags: [core, conditions]
    rule: swap
    description: No a is as new as 2, so c 2 needs nothing.
    provenance: {origin: fuzz, seed: 1, backend: "pixi 0.69.0"}
    xfail_solvers:
      pixi: not-best:newest
    xfail_reason: Takes a condition that no record meets for true.
    input:
      packages:
        - {name: a, version: "1", depends: ["c <2"]}
        - {name: c, version: "1"}
        - {name: c, version: "2", depends: ['a[when="a>=2"]']}
      specs_to_add: [c]
    output: {}

  - name: a constraint does not make a condition true
    id: FZ023
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-false]
    description: f rules out the only d, so the condition is false and f stands alone.
    provenance: {origin: fuzz, seed: 1, backend: "pixi 0.69.0"}
    xfail_solvers: {pixi: refused}
    xfail_reason: Takes a condition that no record meets for true.
    input:
      packages:
        - {name: a, version: "2", depends: [b]}
        - {name: b, version: "2", depends: [d]}
        - {name: d, version: "1"}
        - {name: f, version: "1", depends: ['a[when="d>=2"]'], constrains: ["d >=2"]}
      specs_to_add: [f]
    output: {}

  - name: a condition may join two bare names
    id: FZ024
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-and]
    description: Neither d nor e is there, so b needs nothing.
    provenance: {origin: fuzz, seed: 1, backend: "rattler 0.2.0"}
    xfail_solvers:
      rattler: crash:InvalidMatchSpec
    xfail_reason: Cannot parse a condition that joins bare names.
    input:
      packages:
        - {name: b, version: "1", depends: ['a[when="d and e"]']}
      specs_to_add: [b]
    output: {}

  - name: a false condition does not cancel another request for the package
    id: FZ025
    kind: solve
    tags: [core, conditions]
    rule: request
    description: The first spec asks for a in any case.
    provenance: {origin: fuzz, seed: 1, backend: "rattler 0.2.0"}
    absent: [c]
    xfail_solvers:
      rattler: invalid:request
    xfail_reason: With update_deps, reports success and installs nothing.
    input:
      packages:
        - {name: a, version: "2"}
      specs_to_add: [a, 'a[when="c<2"]']
      update_modifier: update_deps
    output: {}

  - name: a request for one member of a multichannel does not take from another
    id: FZ026
    kind: solve
    tags: [core, channel-priority]
    rule: request
    description: The request names the channel that has the older b.
    provenance: {origin: fuzz, seed: 1, backend: "libmamba 26.7.0"}
    xfail_solvers:
      classic: invalid:request
      libmamba: invalid:request
      rattler: refused
    xfail_reason:
      classic: Takes the name of a member for its whole multichannel.
      libmamba: Takes the name of a member for its whole multichannel.
      rattler: Finds no record in a member of a multichannel.
    input:
      packages:
        - {name: b, version: "1"}
        - {name: b, version: "2", channel: extra}
      multichannels: {both: [extra, inline]}
      channels: [both]
      specs_to_add: ["inline::b"]
    output: {}

  - name: a forced reinstall does not excuse the requested version
    id: FZ027
    kind: unsatisfiable
    tags: [core, update-modifiers]
    rule: request
    description: The installed a is not the one that is asked for, and there is no other.
    provenance: {origin: fuzz, seed: 1, backend: "micromamba 2.9.0"}
    xfail_solvers:
      micromamba: invalid:request
      mamba: invalid:request
    xfail_reason: Reinstalls the installed version, whatever the request says.
    input:
      packages:
        - {name: a, version: "3"}
      prefix: [a-3-0]
      specs_to_add: ["a 1.*"]
      force_reinstall: true
    error: {}

  - name: an update takes the same version from a higher channel
    id: FZ028
    kind: solve
    tags: [core, channel-priority]
    rule: swap
    description: The installed b comes from the lower channel.
    provenance: {origin: fuzz, seed: 1, backend: "libmamba 26.7.0"}
    xfail_solvers:
      libmamba: not-best:swap
      micromamba: not-best:swap
      mamba: not-best:swap
    xfail_reason: Keeps the record of the lower channel.
    input:
      packages:
        - {name: b, version: "2", build: x, channel: extra}
        - {name: b, version: "2", build: y}
      channels: [inline, extra]
      prefix: ["extra::b-2-x"]
      command: update
      specs_to_add: [b]
    output: {}

  - name: a forced removal takes a glob
    id: FZ029
    kind: solve
    tags: [core, removal]
    rule: removal
    description: The glob matches the one installed package.
    provenance: {origin: fuzz, seed: 3, backend: "micromamba 2.9.0"}
    xfail_solvers:
      micromamba >=2: invalid:removal
      mamba: invalid:removal
    xfail_reason: Reports success and removes nothing.
    input:
      packages:
        - {name: c, version: "3"}
      prefix: [c-3-0]
      specs_to_remove: ["c*"]
      force_remove: true
    output: {}

  - name: the pip that joins Python does not hold it back
    id: FZ030
    kind: solve
    tags: [core, best-answers]
    rule: newest
    description: Only python is requested. The newest pip needs the older one.
    provenance: {origin: fuzz, seed: 3, backend: "micromamba 2.9.0"}
    xfail_solvers:
      micromamba >=2.6.0: not-best:newest
    xfail_reason: Adds pip to the request, and prefers the newest pip to the newest Python.
    input:
      packages:
        - {name: pip, version: "1", depends: [python]}
        - {name: pip, version: "2", depends: ["python <3.3"]}
        - {name: python, version: "3.2"}
        - {name: python, version: "3.3"}
      add_pip: true
      specs_to_add: [python]
    output: {}

  - name: use_only_tar_bz2 holds for a sharded channel too
    id: FZ031
    kind: unsatisfiable
    tags: [conda-policy, package-formats]
    description: The only b is a .conda file.
    provenance: {origin: fuzz, seed: 1, backend: "libmamba 26.7.0"}
    xfail_solvers:
      libmamba: invalid:request
    xfail_reason: Ignores use_only_tar_bz2 for the records of a shard.
    input:
      packages:
        - {name: b, version: "2", format: conda}
      repodata:
        inline: {served_as: shards}
      use_only_tar_bz2: true
      specs_to_add: [b]
    error: {}

  - name: an update keeps a requested package that nothing needs any more
    id: FZ032
    kind: solve
    tags: [core, update-modifiers]
    rule: request
    description: The new c drops its dependency on b, and the request names both.
    provenance: {origin: fuzz, seed: 2, backend: "micromamba 2.9.0"}
    xfail_solvers:
      micromamba >=2: invalid:request
      mamba: invalid:request
    xfail_reason: Removes a package that it was asked to update.
    input:
      packages:
        - {name: b, version: "1"}
        - {name: c, version: "1", depends: [b]}
        - {name: c, version: "2"}
      prefix: [b-1-0, c-1-0]
      command: update
      specs_to_add: [b, c]
    output: {}

  - name: a conflict with both a dependency and a constraint is explained
    id: FZ033
    kind: unsatisfiable
    tags: [core, constraints]
    rule: dependency
    description: c needs d 3, which the request rules out.
    provenance: {origin: fuzz, seed: 4, backend: "micromamba 2.9.0"}
    xfail_solvers:
      classic: invalid:dependency
      micromamba: crash:ProgramError
      mamba: crash:ProgramError
    xfail_reason:
      classic: The constraint overwrites the dependency.
      micromamba: Crashes while it explains a conflict.
      mamba: Crashes while it explains a conflict.
    input:
      packages:
        - {name: c, version: "1", depends: ["d >=3"], constrains: ["d >=2"]}
        - {name: d, version: "1"}
        - {name: d, version: "2"}
        - {name: d, version: "3"}
      specs_to_add: [c, "d !=3"]
    error: {}

  - name: update-all reaches the second member of a multichannel under strict priority
    id: FZ034
    kind: solve
    tags: [core, channel-priority]
    rule: swap
    description: Only the second member has a, and it has a newer one.
    provenance: {origin: fuzz, seed: 3, backend: "micromamba 2.9.0"}
    xfail_solvers:
      micromamba: not-best:swap
      mamba: not-best:swap
    xfail_reason: Finds nothing to update in a later member of a multichannel.
    input:
      packages:
        - {name: a, version: "1", channel: extra}
        - {name: a, version: "3", channel: extra}
        - {name: b, version: "3"}
      multichannels: {both: [inline, extra]}
      channels: [both]
      channel_priority: strict
      prefix: ["extra::a-1-0"]
      command: update
      update_modifier: update_all
    output: {}

  - name: Python keeps the pip that it depends on
    id: FZ035
    kind: unsatisfiable
    tags: [core, python-stack]
    rule: dependency
    description: a needs Python and rules out the only pip, which add_pip gives to Python.
    provenance: {origin: fuzz, seed: 5, backend: "micromamba 2.9.0"}
    xfail_solvers:
      micromamba >=2.6.0: invalid:dependency
    xfail_reason: Removes pip and keeps the Python that depends on it.
    input:
      packages:
        - {name: a, version: "1", depends: [python], constrains: ["pip <3"]}
        - {name: pip, version: "3", noarch: python}
        - {name: python, version: "3.2"}
      add_pip: true
      prefix: [pip-3-0, python-3.2-0]
      specs_to_add: [a]
    error: {}

  - name: add_pip does not make pip depend on Python
    id: FZ036
    kind: solve
    tags: [core, update-modifiers]
    rule: swap
    description: The setting gives Python a dependency on pip, and not the reverse.
    provenance: {origin: fuzz, seed: 4, backend: "libmamba 26.7.0"}
    xfail_solvers:
      libmamba: not-best:swap
      micromamba: not-best:swap
      mamba: not-best:swap
    xfail_reason: With add_pip, does not update a pip that has no Python.
    input:
      packages:
        - {name: pip, version: "1"}
        - {name: pip, version: "3"}
      add_pip: true
      prefix: [pip-1-0]
      command: update
      update_modifier: update_all
    output: {}

  - name: a pruned package holds no other back
    id: FZ037
    kind: solve
    tags: [core, removal]
    rule: swap
    description: Only the older a fits beside b, and it needs the older f. But a is pruned.
    provenance: {origin: fuzz, seed: 4, backend: "libmamba 26.7.0"}
    xfail_solvers:
      libmamba: not-best:swap
    xfail_reason: Chooses versions for a package that it then prunes.
    input:
      packages:
        - {name: a, version: "1", depends: ["f <3"]}
        - {name: a, version: "2", constrains: ["b >=3"]}
        - {name: b, version: "1", depends: [f]}
        - {name: f, version: "1"}
        - {name: f, version: "3"}
      prefix: [a-2-0]
      prune: true
      specs_to_add: [b]
    output: {}

  - name: two builds of one package cannot both be requested
    id: FZ038
    kind: unsatisfiable
    tags: [core, match-specs]
    rule: request
    description: Each spec has its record, and a state holds only one a.
    provenance: {origin: fuzz, seed: 2, backend: "rattler 0.2.0"}
    xfail_solvers:
      classic: crash:ValueError
      libmamba: crash:ValueError
      rattler: crash:ValueError
    xfail_reason: Crashes with ValueError when it merges the two specs.
    input:
      packages:
        - {name: a, version: "1", build: x}
        - {name: a, version: "1", build: "y"}
      specs_to_add: ["a * x", "a * y"]
    error: {}

  - name: an install with update-all brings in a requested package that has a pin
    id: FZ039
    kind: solve
    tags: [core, pins]
    rule: request
    description: The only c fits its pin.
    provenance: {origin: fuzz, seed: 3, backend: "classic 26.7.3"}
    xfail_solvers:
      classic: invalid:request
    xfail_reason: Reports success and leaves the requested package out.
    input:
      packages:
        - {name: a, version: "3"}
        - {name: c, version: "2"}
      prefix: [a-3-0]
      pinned_file: ["c !=1"]
      update_modifier: update_all
      specs_to_add: [c]
    output: {}

  - name: a request replaces an installed record that lacks its dependency
    id: FZ040
    kind: solve
    tags: [conda-policy, broken-prefixes]
    description: The installed c has no d, and the request is for another c.
    provenance: {origin: fuzz, seed: 2, backend: "classic 26.7.3"}
    xfail_solvers:
      classic: invalid:request
    xfail_reason: Repairs the installed record instead of meeting the request.
    input:
      packages:
        - {name: c, version: "1"}
        - {name: c, version: "3", depends: [d]}
        - {name: d, version: "1"}
      prefix: [c-3-0]
      specs_to_add: ["c <2"]
    output: {}

  - name: a pin holds for the dependency that repairs a prefix
    id: FZ041
    kind: solve
    tags: [conda-policy, broken-prefixes]
    description: The installed c lacks e, of which the pin allows only the older.
    provenance: {origin: fuzz, seed: 4, backend: "classic 26.7.3"}
    xfail_solvers:
      classic: invalid:pin
    xfail_reason: Ignores a pin on a package that it adds to a broken prefix.
    input:
      packages:
        - {name: a, version: "1"}
        - {name: c, version: "1", depends: [e]}
        - {name: e, version: "2"}
        - {name: e, version: "3"}
      prefix: [c-1-0]
      pinned_packages: ["e <3"]
      specs_to_add: [a]
    output: {}

  - name: a tracked feature does not override a request
    id: FZ042
    kind: unsatisfiable
    tags: [core, features-and-mutexes]
    rule: request
    description: The only c rules out the build of b that is requested with it.
    provenance: {origin: fuzz, seed: 4, backend: "classic 26.7.3"}
    xfail_solvers:
      classic: invalid:request
      libmamba: invalid:request
    xfail_reason:
      classic: Reports success and keeps the build that the request rules out.
      libmamba: Resolves a conflict by removing a requested package.
    input:
      packages:
        - {name: b, version: "1", build: "y"}
        - {name: b, version: "2", build: x, depends: [c]}
        - {name: c, version: "3", constrains: ["b * x"], features: old}
      prefix: [b-2-x, c-3-0]
      track_features: [old]
      specs_to_add: [c, "b * y"]
    error: {}

  - name: a record can be removed when an earlier member of its multichannel has its twin
    id: FZ043
    kind: solve
    tags: [core, channel-priority]
    rule: removal
    description: Both members have a 3, and the installed one came from the second.
    provenance: {origin: fuzz, seed: 3, backend: "classic 26.7.3"}
    xfail_solvers: {classic: refused}
    xfail_reason: Takes twins in a multichannel for one record, and loses the second.
    input:
      packages:
        - {name: a, version: "3"}
        - {name: a, version: "3", channel: extra}
      multichannels: {both: [inline, extra]}
      channels: [both]
      prefix: ["extra::a-3-0"]
      specs_to_remove: [a]
    output: {}

  - name: update-deps leaves no dependency of a build that it passed over
    id: FZ044
    kind: solve
    tags: [core, update-modifiers]
    rule: needless
    description: One build of d needs the older f, and the other needs none.
    provenance: {origin: fuzz, seed: 3, backend: "rattler 0.2.0"}
    xfail_solvers:
      rattler: not-best:needless
    xfail_reason: Installs the newest f beside the d that does not need it.
    input:
      packages:
        - {name: d, version: "2", build: x, depends: ["f <2"]}
        - {name: d, version: "2", build: "y"}
        - {name: f, version: "1"}
        - {name: f, version: "2"}
      update_modifier: update_deps
      specs_to_add: [d]
    output: {}

  - name: a removal takes along a package that is updated aggressively
    id: FZ045
    kind: solve
    tags: [core, removal]
    rule: removal
    description: b depends on a. The setting updates b while it is there, and does not protect it.
    provenance: {origin: fuzz, seed: 5, backend: "rattler 0.2.0"}
    xfail_solvers: {rattler: refused}
    xfail_reason: Insists on the packages of aggressive_update_packages, and refuses.
    input:
      packages:
        - {name: a, version: "1"}
        - {name: b, version: "1", depends: [a]}
      prefix: [a-1-0, b-1-0]
      aggressive_update_packages: [b]
      specs_to_remove: [a]
    output: {}

  - name: no-deps keeps a package that was requested by its flags
    id: FZ046
    kind: solve
    tags: [conda-policy, flags]
    description: The only a has the flag.
    provenance: {origin: fuzz, seed: 4, backend: "rattler 0.2.0"}
    xfail_solvers:
      rattler: invalid:request
    xfail_reason: With prune or no_deps, drops a record that a spec with flags asked for.
    input:
      packages:
        - {name: a, version: "1", flags: [cuda]}
      deps_modifier: no_deps
      specs_to_add: ["a[flags=[cuda]]"]
    output: {}

  - name: a pin does not bring a request with a false condition into force
    id: FZ047
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-false]
    description: Nothing asks for a, so nothing asks for the c that does not exist.
    provenance: {origin: fuzz, seed: 2, backend: "rattler 0.2.0"}
    xfail_solvers: {rattler: refused}
    xfail_reason: Ignores the condition of a request for a pinned package.
    input:
      packages:
        - {name: a, version: "1"}
        - {name: c, version: "1"}
      pinned_packages: ["c <3"]
      specs_to_add: ['c !=1[when="a"]']
    output: {}

  - name: update-deps passes over a request with a false condition
    id: FZ048
    kind: solve
    tags: [core, conditions]
    rule: needless
    description: Nothing asks for a, so nothing asks for c.
    provenance: {origin: fuzz, seed: 3, backend: "rattler 0.2.0"}
    xfail_solvers:
      rattler: crash:StopIteration
    xfail_reason: Crashes with StopIteration on a requested package that is not in its answer.
    input:
      packages:
        - {name: a, version: "1"}
        - {name: c, version: "1"}
      update_modifier: update_deps
      specs_to_add: ['c[when="a"]']
    output: {}

  - name: a condition that no record meets is no reason to panic
    id: FZ049
    kind: solve
    tags: [core, conditions]
    cites: [CEP43-false]
    description: No a is older than 2, so b needs nothing.
    provenance: {origin: fuzz, seed: 3, backend: "pixi 0.69.0"}
    xfail_solvers:
      pixi: crash:ProgramError
    xfail_reason: Panics on a condition in a satisfiable request.
    input:
      packages:
        - {name: a, version: "2", depends: [__cuda]}
        - {name: b, version: "2", depends: ['a 3.*[when="a<2"]']}
      specs_to_add: [b]
    output: {}

  - name: an extra that cannot be installed is not dropped
    id: FZ050
    kind: unsatisfiable
    tags: [core, extras]
    rule: dependency
    description: The extra needs b, which rules out the only c that it depends on. e plays no part.
    provenance: {origin: fuzz, seed: 5, backend: "py-rattler 0.26.0"}
    xfail_solvers:
      py-rattler: invalid:dependency
    xfail_reason: Reports success and leaves out what an extra needs.
    input:
      packages:
        - {name: b, version: "2", depends: [c], constrains: ["c 2.*"]}
        - {name: c, version: "3"}
        - {name: d, version: "2", extra_depends: {io: [b]}}
        - {name: e, version: "1"}
        - {name: e, version: "3"}
      specs_to_add: [e, "d[extras=[io]]"]
    error: {}

  - name: Python needs its pip when the request names a channel too
    id: FZ051
    kind: unsatisfiable
    tags: [core, python-stack]
    rule: dependency
    description: add_pip gives Python a dependency that no record meets.
    provenance: {origin: fuzz, seed: 1, backend: "micromamba 2.9.0"}
    xfail_solvers:
      micromamba >=2.6.0: invalid:dependency
    xfail_reason: Installs Python without pip if the request names a channel.
    input:
      packages:
        - {name: python, version: "3.9"}
      add_pip: true
      specs_to_add: ["inline::python"]
    error: {}
