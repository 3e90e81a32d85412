# Like the T10I4D100K benchmark. These are also the defaults.
mean_length: 10
mean_pattern_size: 4
