# Table 5, IFM_DI-5%: IFM_I, with each transaction's count within 5% of the source's.
defaults: [toy]
variant: ifm_di_5
