# D_31, which has 32,768 minimal unique itemsets.
items: 31
