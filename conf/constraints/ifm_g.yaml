# IFM_G: IFM_I and IFM_D together.
infrequent_support: auto
infrequent_duplicates: 10
only_frequent: false
