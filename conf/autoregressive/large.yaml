# For sources with many rows and many items; it trains for minutes.
modelled_items: 4096
hidden: [256, 256]
batch_size: 512
learning_rate: 0.002
max_steps: 20000
patience: 10
