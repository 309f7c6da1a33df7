"""A training recipe as a folder of PyTorch source: a module for each of its files."""
