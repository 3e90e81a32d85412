# The method of Manco et al. (2022): column generation from no rows at all.
start: empty
