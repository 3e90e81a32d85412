# The base that every spec is composed over. The keys of a spec and their defaults are in synthspec/spec/schema.py,
# and each folder here holds the presets of one section. What is left is to keep Hydra from logging and from
# writing files of its own.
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
