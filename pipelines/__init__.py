"""The shipped graph files."""
