# About six noise items a row instead of under one.
noise_scale: 8
