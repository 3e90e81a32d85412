# IFM: the supports of the frequent itemsets, and nothing else.
infrequent_support: null
infrequent_duplicates: null
only_frequent: false
