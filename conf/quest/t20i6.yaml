# Longer baskets and patterns, with far more frequent itemsets.
mean_length: 20
mean_pattern_size: 6
