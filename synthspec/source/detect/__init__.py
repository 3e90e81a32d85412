"""The layouts: how rows and columns hold transactions, which one a file has, and reading each."""
