"""Tracking Using Online Feature Selection and a Local Generative Model (Woodley, Stenger and Cipolla, 2007).

docs/woodley2007.md maps the paper to these modules.
"""
