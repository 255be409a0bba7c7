"""Numerical building blocks that several stages share."""
