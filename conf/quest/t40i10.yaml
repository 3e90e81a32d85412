# The setting that the T40I10D100K benchmark is named for.
mean_length: 40
mean_pattern_size: 10
