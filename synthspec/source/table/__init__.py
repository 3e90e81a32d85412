"""Tables: each value, or each bin of values, is an item named column=value."""
