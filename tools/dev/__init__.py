"""What only developers run. It is not in the wheel."""
