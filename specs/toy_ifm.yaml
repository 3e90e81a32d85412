# Table 5, IFM: the frequent supports alone.
defaults: [toy]
variant: ifm
