"""One suite a module. Each has `cases(bench)`, which lists its cases without running any."""
