site_name: probdb
site_description: Probabilistic Datalog, evidence and ALE for neuroimaging meta-analysis
site_dir: build/site
strict: true
use_directory_urls: false  # so that the site also opens from a folder
exclude_docs: /site_hooks.py
hooks: [docs/site_hooks.py]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: mkdocs
  color_mode: auto
  highlightjs: false  # it would be loaded from another host

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - How to:
      - Map a term, or decode a place: how-to/everyday.md
      - Test a question, and get intervals: how-to/evidence-queries.md
      - Correct for many tests: how-to/permutations.md
      - Use, decode and divide images: how-to/images.md
      - Run an ALE meta-analysis: how-to/ale.md
      - Run a whole meta-analysis for a paper: how-to/meta-analysis.md
      - Download a corpus: how-to/fetch.md
      - Load your own studies: how-to/inputs.md
      - Make terms and topics: how-to/terms.md
      - Load atlases: how-to/atlases.md
      - Use an ontology: how-to/ontologies.md
      - Save tables, images and pictures: how-to/results.md
      - Ask in SQL: how-to/sql.md
      - Feed a dashboard: how-to/dashboards.md
      - Work in a browser: how-to/browser.md
      - Serve a database over HTTP: how-to/server.md
      - Come from another tool: how-to/coming-from.md
      - Redo published analyses: how-to/papers.md
  - Reference:
      - Commands: usage.md
      - Python: python.md
      - The language: language.md
      - Measures of evidence: evidence.md
      - Statistical tests: statistical-tests.md
      - Recursion and hard questions: inference.md
      - Tables: tables.md
      - Storage: storage.md
      - Settings and limits: limits.md
      - Performance: performance.md
      - Examples: examples/README.md
      - Changelog: CHANGELOG.md
  - Internals:
      - Architecture: architecture.md
      - Kernels: kernels.md
