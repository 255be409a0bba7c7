"""One module for each command: a Typer-annotated function `command`, and the `PANEL` that lists it.

`--help` imports them all, so they import NumPy and everything built on it inside the function.
"""
