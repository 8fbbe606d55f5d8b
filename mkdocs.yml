site_name: cellnet
strict: true
exclude_docs: |
  /hooks.py
  __pycache__/
hooks: [docs/hooks.py]
watch: [README.md, cellnet]

theme: readthedocs

markdown_extensions:
  - toc: { permalink: true, toc_depth: 3 }

validation:
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

# docs/hooks.py adds the pages of the repository's root, and appends the API reference.
nav:
  - README.md
  - Models:
      - tensors.md
      - devices.md
      - cells.md
      - initializers.md
      - layers.md
      - losses-and-sequences.md
      - optimizers.md
      - examples.md
  - Running:
      - graph-mode.md
      - transforms.md
      - static.md
      - data.md
      - training.md
      - checkpoints.md
      - scaling.md
      - jax.md
      - benchmarks.md
  - Moving here:
      - mindspore.md
      - mint-and-numpy.md
      - differences.md
      - coverage.md
      - chainer-and-pytorch.md
  - Project:
      - architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
