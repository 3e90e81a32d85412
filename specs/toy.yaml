# The toy of Manco, Ritacco, Rullo, Saccà and Serra (2022), "Machine learning methods for generating high
# dimensional discrete datasets", WIREs Data Mining and Knowledge Discovery 12(2). data/toy.csv is their Table 4,
# and each variant is a column of their Table 5. `synthspec run specs/toy.yaml -m` runs them all.
source:
  path: data/toy.csv
  layout: onehot
  id: tuple
  count: nd
support: 250

variants:
  ifm:
    constraints: {infrequent_support: null}
  ifm_i:
    constraints: {infrequent_support: 210}
  # δ′ caps infrequent transactions only, as section 3.1 defines it. For a cap on all, set `max_duplicates`.
  ifm_d:
    constraints: {infrequent_support: null, infrequent_duplicates: 100}
  ifm_di:
    constraints: {infrequent_support: 210, infrequent_duplicates: 100}
  ifm_di_5:
    constraints: {infrequent_support: 210, duplicates_within: 5%}
  vae:
    backend: vae
  vae_suppressed:
    backend: vae
    constraints:
      suppress: <t4,t6>
  # No dataset meets this one: the run finds the closest, names the conflict and exits 1.
  ifm_di_5_suppressed:
    constraints:
      infrequent_support: 210
      duplicates_within: 5%
      suppress: <t4,t6>
