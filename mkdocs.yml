site_name: mvpa-pairs

# The site is read from disk, with no server and no network. A browser allows no search there.
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
extra_css: [site.css]

hooks: [docs/site_pages.py]
exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - codehilite: { noclasses: true, guess_lang: false }
  - toc: { permalink: true }

plugins:
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            # griffe misses the fields of a NamedTuple. tests/test_docstrings.py checks the parameters.
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - index.md
  - Start here:
      - ideas.md
      - tutorial.md
      - recipes.md
  - Your study:
      - planning.md
      - designs.md
      - inputs.md
      - rois.md
      - surfaces.md
      - clusters.md
  - Your results:
      - figures.md
      - outputs.md
  - Methods:
      - weights.md
      - statistics.md
      - glm.md
      - screening.md
      - decoding.md
      - similarity.md
      - regressions.md
      - simulation.md
      - face-space.md
  - Reference:
      - glossary.md
      - config.md
      - api.md
      - functions.md
      - functions-report.md
      - functions-facespace.md
  - About:
      - estimator.md
      - solver.md
      - validation.md
      - rule-validation.md
      - performance.md
      - changelog.md
      - contributing.md
