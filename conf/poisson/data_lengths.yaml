# Independent items, in rows with the source's lengths.
lengths: data
