# Table 5, IFM_D: no infrequent transaction has more than 100 copies.
defaults: [toy]
variant: ifm_d
