# A few large clusters, easy to read and to reweight.
clusters: 8
