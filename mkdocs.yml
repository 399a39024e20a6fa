site_name: textmetrics
site_description: Fast, exact metrics for generated text
site_dir: build/site
# So that the site also works when it is opened from the disk.
use_directory_urls: false
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
not_in_nav: project/

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.tabs]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false
            extensions: ["docs/hooks.py:PlainDocstrings"]
            members_order: source
            merge_init_into_class: true
            show_if_no_docstring: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/corpus.md
      - tutorials/ratings.md
      - tutorials/rewards.md
  - Guides:
      - guides/choosing.md
      - guides/python.md
      - guides/cli.md
      - guides/files.md
      - guides/corpus.md
      - guides/evaluation.md
      - guides/rewards.md
      - guides/serve.md
      - guides/explanations.md
      - guides/perturbations.md
      - guides/training.md
      - guides/encoders.md
      - guides/gpu.md
      - guides/compat.md
      - guides/transport.md
      - guides/graph.md
  - Metrics:
      - metrics/moverscore.md
      - metrics/bleurt.md
      - metrics/counting.md
      - metrics/embedding.md
      - metrics/factcc.md
      - metrics/summary.md
      - metrics/dialogue.md
      - metrics/fluency.md
      - metrics/rated.md
      - metrics/sets.md
  - Results:
      - results/agreement.md
      - results/factcc.md
      - results/trained.md
      - results/ablations.md
      - results/speed.md
      - results/comparing.md
      - results/rewards.md
      - results/corpus.md
  - Reference:
      - reference/api.md
      - reference/commands.md
      - reference/files.md
      - Evaluation: reference/evaluation.md
      - MoverScore: reference/moverscore.md
      - BLEURT: reference/bleurt.md
      - Summary metrics: reference/summary.md
      - Dialogue metrics: reference/dialogue.md
      - Fluency metrics: reference/fluency.md
      - Metrics trained on ratings: reference/rated.md
      - Metrics of whole sets: reference/sets.md
      - Transport: reference/transport.md
      - Graphs: reference/graph.md
      - reference/cuda.md
  - Project:
      - extending.md
      - architecture.md
      - project/CONTRIBUTING.md
      - project/CHANGELOG.md
