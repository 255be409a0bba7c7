"""The stages of the two published methods, `wang` and `woodley`. `common` holds what both use."""
