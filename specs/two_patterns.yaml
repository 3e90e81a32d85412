# Algorithm 3 of Manco et al. (2022), with their settings: 4,000 rows over 1,000 items. Each row holds the first
# 100 items (60% of the rows) or the last 100 (40%), and a little noise. data/two_patterns.parquet is its output.
backend: patterns
rows: 4000
