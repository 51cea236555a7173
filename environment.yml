# conda supplies Python; pyproject.toml and constraints.txt supply the rest.
name: dnl
channels: [conda-forge]
dependencies:
  - python=3.14
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[dev]
