"""The layers that forks of Caffe added."""
