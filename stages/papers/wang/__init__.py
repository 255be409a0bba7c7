"""Wang, Chen and Gao, "Online Selecting Discriminative Tracking Features using Particle Filter" (2005).

docs/wang2005.md maps the paper to these modules.
"""
