# Table 5, VAE. Needs the neural extra.
defaults: [toy]
variant: vae
