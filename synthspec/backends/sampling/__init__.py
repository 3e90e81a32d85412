"""How fitted models turn into rows. Nothing here needs torch, so a saved neural model is sampled without it."""
