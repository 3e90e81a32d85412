# About one item in a hundred, as in market baskets.
density: 1%
