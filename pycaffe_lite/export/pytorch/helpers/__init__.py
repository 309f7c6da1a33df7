"""What exported files get a copy of, where PyTorch has nothing like Caffe's.

The copies are of the text. So each definition may use only the others, and the imports
that helper_source.py lists.
"""
