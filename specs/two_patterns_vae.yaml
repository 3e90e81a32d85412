# The VAE of Algorithm 2 on the two-pattern data. Needs the neural extra.
defaults: [two_patterns_learned]
variant: vae
