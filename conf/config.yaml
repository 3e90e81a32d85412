# Hydra's own settings in a sweep, which keep it from logging and from writing files. The keys of a spec and their
# defaults are in synthspec/spec/schema.py, and each folder here holds the presets of one section.
defaults:
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none
  - _self_

hydra:
  output_subdir: null
  sweep:
    subdir: .
  job:
    chdir: false
