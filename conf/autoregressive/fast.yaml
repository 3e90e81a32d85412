# A small network and a short training, for a first look.
hidden: [64]
max_steps: 300
learning_rate: 0.008
