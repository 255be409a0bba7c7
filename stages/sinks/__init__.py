"""Stages that take results out of a pipeline: `table` writes tracks, `recorder` video, `viewer` a window.

CONTRIBUTING.md lists the steps for adding a sink or an export format.
"""
