"""Sources that are not files: URLs, cameras and pipes."""
