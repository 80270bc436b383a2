site_name: pytest-conda-solvers, pytest-torch and pytest-r-snapshot
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - pymdownx.highlight: {use_pygments: true, noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - install.md
  - pytest-conda-solvers:
      - First steps: solvers/first-steps.md
      - Recipes: solvers/recipes.md
      - Backends: solvers/backends.md
      - What a case can say: solvers/cases.md
      - Reference: solvers/reference.md
      - Dataset: solvers/dataset.md
      - Standards: solvers/standards.md
      - Known faults: solvers/known-faults.md
      - Oracle: solvers/oracle.md
      - Commands: solvers/commands.md
      - Why and reduce: solvers/why.md
      - Comparing: solvers/comparing.md
      - Scoreboard: solvers/scoreboard.html
      - Releases and speed: solvers/releases.md
      - Fuzzing: solvers/fuzzing.md
      - Capture: solvers/capture.md
      - For packagers: solvers/packagers.md
      - Switching: solvers/switching.md
      - Figures: solvers/figures.md
  - pytest-torch:
      - First steps: torch/first-steps.md
      - Recipes: torch/recipes.md
      - Bugs in real models: torch/model-bugs.md
      - Library models: torch/library-models.md
      - GPUs and large models: torch/devices.md
      - Trace: torch/trace.md
      - Training runs: torch/training.md
      - Ports and refactors: torch/ports.md
      - Fit your code: torch/hooks.md
      - Your own checks: torch/own-checks.md
      - Checks: torch/checks.md
      - Reference: torch/reference.md
      - Switching: torch/switching.md
      - Figures: torch/figures.md
  - pytest-r-snapshot:
      - First steps: r/first-steps.md
      - Recipes: r/recipes.md
      - Staleness and review: r/review.md
      - Searching: r/search.md
      - Differences from R: r/differences.md
      - Reference: r/reference.md
      - Values: r/values.md
      - Files: r/files.md
      - Switching: r/switching.md
      - Figures: r/figures.md
  - Project:
      - architecture.md
      - figures.md
