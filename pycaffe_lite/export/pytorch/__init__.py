"""PyTorch source that needs nothing of this package: a model, or a project that trains it."""
