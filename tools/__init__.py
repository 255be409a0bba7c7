"""What is built on the tracker: `cli`, `batch`, `evaluation`, `adapters`, `bench`, `experiments`, `scene`.

`dev` has what only developers run, and is not in the wheel.
"""
