# `make docs` builds the manual. Neither the build nor the pages may use the network, so there is
# no web font, no `repo_url` (the theme would ask its host for stars) and no outside inventory.
site_name: wattsplit
strict: true
use_directory_urls: false  # so that the pages also open from disk
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  __pycache__/
extra_css: [style.css]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            merge_init_into_class: true
            separate_signature: true
            show_signature_annotations: true
            show_source: false
            show_bases: false
            members_order: source
            filters: ["!^_"]
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false  # those of `read`'s options are in a TypedDict

nav:
  - Overview: index.md
  - install.md
  - Guides:
      - guides/home-owner.md
      - guides/home-assistant.md
      - guides/energy-manager.md
      - guides/utility.md
      - guides/researcher.md
  - Input:
      - getting-your-data.md
      - files.md
  - Results:
      - splitting.md
      - report.md
      - findings.md
      - accuracy.md
  - Money:
      - costs.md
      - savings.md
      - what-if.md
  - Your own appliances:
      - second-look.md
      - teaching.md
      - training.md
  - Services:
      - serve.md
      - home-assistant.md
      - live.md
      - fleet.md
  - Research:
      - research.md
      - CNN-BiLSTM: cnn-bilstm.md
      - Gated seq2seq: gated-seq2seq.md
  - Reference:
      - commands.md
      - api.md
      - glossary.md
  - The project:
      - changelog.md
      - contributing.md
      - architecture.md
      - speed.md
