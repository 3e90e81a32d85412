# The WGAN of section 4.2.4 on the two-pattern data. Needs the neural extra.
defaults: [two_patterns_learned]
variant: wgan
