# Table 5, IFM_DI-5% without t4 and t6. No dataset meets it, so the run writes the closest and exits 1.
defaults: [toy]
variant: ifm_di_5_suppressed
