"""Stages that take results out of a pipeline."""
