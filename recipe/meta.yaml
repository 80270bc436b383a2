{% set project = load_file_data("../pyproject.toml", from_recipe_dir=True)["project"] %}

package:
  name: pytest-conda-solvers-split
  version: {{ project["version"] }}

# Listed one by one, because the top folder also holds gigabytes of pixi environments.
source:
  - path: ../pyproject.toml
  - path: ../README.md
  - path: ../LICENSE
  - path: ../src
    folder: src
  - path: ../conda-solver-tests
    folder: conda-solver-tests

outputs:
  - name: pytest-conda-solvers
    build:
      noarch: python
      script: python -m pip install --no-deps --no-build-isolation .
      entry_points:
        - conda-solver-tests = pytest_conda_solvers._cli:main
    requirements:
      host:
        - python 3.12.*
        - pip
        - hatchling >=1.27
      run:
        - python {{ project["requires-python"] }}
        {% for requirement in project["dependencies"] %}
        - {{ requirement | lower | replace(">=", " >=") }}
        {% endfor %}
        - conda >=26.1
        - conda-libmamba-solver >=25.11
    test:
      requires:
        - python 3.12.*
        - pip
      files:
        - tests/solvers
      commands:
        - pip check
        - conda-solver-tests check tests/solvers
        - pytest --conda-solver=libmamba tests/solvers
    about:
      summary: {{ project["description"] }}
      license: {{ project["license"] }}
      license_file: LICENSE

  - name: pytest-torch
    build:
      noarch: python
      script: python -m pip install --no-deps --no-build-isolation ./src/pytest_torch
    requirements:
      host:
        - python 3.12.*
        - pip
        - hatchling >=1.27
      run:
        - python {{ project["requires-python"] }}
        - pytest >=8.1
      run_constrained:
        - pytorch >=2.10
    test:
      requires:
        - python 3.12.*
        - pytorch * cpu*
      files:
        - tests/torch
      commands:
        - pytest tests/torch
    about:
      summary: Turn one ModelSuite class into a PyTorch model's test suite, on every device
      license: {{ project["license"] }}
      license_file: LICENSE

  - name: pytest-r-snapshot
    build:
      noarch: python
      script: python -m pip install --no-deps --no-build-isolation ./src/pytest_r_snapshot
      entry_points:
        - r-snapshot = pytest_r_snapshot._cli:main
    requirements:
      host:
        - python 3.12.*
        - pip
        - hatchling >=1.27
      run:
        - python {{ project["requires-python"] }}
        - pytest >=8.1
        - psutil >=5.9
    test:
      requires:
        - python 3.12.*
        - pip
        - r-base
      files:
        - tests/r
      commands:
        - pip check
        - pytest --r-snapshot=record tests/r
        - pytest --r-snapshot=replay tests/r
    about:
      summary: Check Python against output recorded from R, and replay without R
      license: {{ project["license"] }}
      license_file: LICENSE

about:
  summary: Three pytest plugins that test against conda solvers, PyTorch and R
  license: {{ project["license"] }}
