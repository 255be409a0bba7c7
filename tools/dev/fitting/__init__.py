"""Fit the default tracker's logistic models and search its parameters, cross-validated by clip.

docs/accuracy.md has the commands, and says what the shipped numbers were fitted on.
"""
