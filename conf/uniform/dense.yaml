# Most items in most rows.
density: 80%
