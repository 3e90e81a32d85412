# Table 5, VAE without t4 and t6. Needs the neural extra.
defaults: [toy]
variant: vae_suppressed
