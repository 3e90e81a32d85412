# Table 5, IFM_I: no infrequent itemset is in more than 210 rows.
defaults: [toy]
variant: ifm_i
