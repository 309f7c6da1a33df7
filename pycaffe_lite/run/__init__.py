"""Whole runs, as the `train` and `test` commands make them: device, seed, solver or net, log."""
