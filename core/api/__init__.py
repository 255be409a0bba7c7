"""What `import haartrack` offers: `Tracker` and `MultiTracker`, `track`, and `subscribe`."""
