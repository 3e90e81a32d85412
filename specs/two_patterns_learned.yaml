# Sections 4.1.1 and 4.2.4 of Manco et al. (2022): does a generator keep both patterns, in shares of 60% and 40%?
# The item frequencies in each report.html tell. `-m` runs all four variants. Needs the neural extra.
source:
  path: data/two_patterns.parquet
support: 20%
# A pattern of 100 items has 2^100 frequent subsets.
max_itemset_size: 2
variant: vae

variants:
  vae_prior: {backend: vae, vae: paper_prior}   # Algorithm 1
  vae: {backend: vae, vae: paper}               # Algorithm 2
  gan: {backend: gan, gan: paper_gan}
  wgan: {backend: gan, gan: paper_wgan}
