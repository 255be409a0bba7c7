"""The stages of the two published methods: `wang`, `woodley`, and in `common` what both use."""
