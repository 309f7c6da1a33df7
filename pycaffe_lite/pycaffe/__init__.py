"""The parts of pycaffe's interface that scripts reach through `import caffe`."""
