"""Caffe's log format. Nothing here imports torch."""
