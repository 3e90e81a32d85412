# IFM_D: an infrequent transaction has at most 10 copies.
infrequent_support: null
infrequent_duplicates: 10
only_frequent: false
