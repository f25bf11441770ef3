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
      - Map a term, or decode a place: everyday.md
      - Test a question, and get intervals: evidence-queries.md
      - Correct for many tests: permutations.md
      - Use, decode and divide images: images.md
      - Run an ALE meta-analysis: ale.md
      - Run a whole meta-analysis for a paper: meta-analysis.md
      - Download a corpus: fetch.md
      - Load your own studies: inputs.md
      - Make terms and topics: terms.md
      - Load atlases: atlases.md
      - Use an ontology: ontologies.md
      - Save tables, images and pictures: results.md
      - Ask in SQL: sql.md
      - Feed a dashboard: dashboards.md
      - Work in a browser: browser.md
      - Serve a database over HTTP: server.md
      - Come from another tool: coming-from.md
      - Redo published analyses: papers.md
  - Reference:
      - Commands: usage.md
      - Python: python.md
      - The language: language.md
      - Measures of evidence: evidence.md
      - Tables: tables.md
      - Settings and limits: limits.md
      - Performance: performance.md
      - Examples: examples/README.md
      - Changelog: CHANGELOG.md
  - Internals:
      - Architecture: architecture.md
      - Inference: inference.md
      - Kernels: kernels.md
      - Storage: storage.md
