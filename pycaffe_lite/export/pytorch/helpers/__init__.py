"""The definitions that exported files get a copy of, where PyTorch has no layer like Caffe's.

They are read as text, so each may use only the others and the imports in helper_source.py.
"""
