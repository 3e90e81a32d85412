# The patterns alone.
max_noise: 0
