# IFM_I: infrequent itemsets stay infrequent.
infrequent_support: auto
infrequent_duplicates: null
only_frequent: false
