# From the root of a clone: conda env create -f environment.yml
name: compiler-bug-kit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  # The compilers and their front ends come as wheels, at the versions in constraints.txt.
  - pip:
      - --constraint constraints.txt
      - --editable .[dev]
