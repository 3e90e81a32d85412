# Ten times the usual work before settling for an approximate answer.
effort: 10
