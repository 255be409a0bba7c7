"""Start, watch and end the processes of a run, and keep its statistics."""
