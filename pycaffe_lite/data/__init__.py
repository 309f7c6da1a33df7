"""Sources of records, the transform, and reading ahead. Batches are NumPy arrays."""
