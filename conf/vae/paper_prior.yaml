# Algorithm 1 of Manco et al. (2022): codes from the prior, and Zipf lengths.
sampling: prior
lengths: zipf
length_input: false
beta: 1
calibrate: false
