"""What the tests share: toy stages, clips and process helpers."""
