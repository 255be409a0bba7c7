"""Stages that take results out of a pipeline: `table` writes tracks, `recorder` video, `viewer` a window.

To add an export format, write a `Writer` in `formats` and list it in `FORMATS`. To add a sink, write a class
whose `step` returns None (see docs/stages.md); pipelines/default.toml declares the standard ones.
"""
