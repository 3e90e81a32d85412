# IFM_S: every transaction is itself a frequent itemset.
infrequent_support: null
infrequent_duplicates: null
only_frequent: true
