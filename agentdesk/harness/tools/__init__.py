"""The tools, one file each. roles.py says who gets which."""
