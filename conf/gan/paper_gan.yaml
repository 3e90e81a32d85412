# The GAN of Manco et al. (2022), section 4.2.4: a coin for each item, from two uniform numbers.
loss: standard
discrete: gumbel_sigmoid
lengths: model
latent: 2
noise: uniform
batch_size: 128
max_steps: 800
