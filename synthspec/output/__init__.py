"""The last stage: the output folder, the data files, the report's pages and the terminal summary."""
