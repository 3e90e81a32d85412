# The defaults, which are in synthspec/spec/sourceless.py.
{}
