# Short baskets and short patterns, the smallest setting of Agrawal and Srikant (1994).
mean_length: 5
mean_pattern_size: 2
