"""Boxes that come from a file: reading the table, and applying each box at its frame."""
