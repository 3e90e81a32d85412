# Table 5, IFM_DI: IFM_D and IFM_I together.
defaults: [toy]
variant: ifm_di
