# Algorithm 2 of Manco et al. (2022): codes from a Gaussian mixture, and Zipf lengths from each cluster's shortest row.
sampling: mixture
lengths: zipf
length_input: false
beta: 1
calibrate: false
