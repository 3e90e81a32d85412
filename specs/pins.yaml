# The example of section 3 of Manco et al. (2022): supports to meet, and no source.
# It is solvable with constraints.infrequent_support=40 or constraints.infrequent_duplicates=30 too,
# but not with constraints=ifm_s.
catalog: [a, b, c, d]
rows: 170
constraints:
  itemsets:
    - {items: [a, b], support: 100}
    - {items: [b, c], support: 100}
    - {items: [c, d], support: 50}
