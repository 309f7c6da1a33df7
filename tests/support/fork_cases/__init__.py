"""More of layer_cases.py: a module to a family of forks, with CASES and TRAINING_CASES."""
