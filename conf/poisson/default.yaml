# The defaults, which are in synthspec/spec/learned.py.
{}
