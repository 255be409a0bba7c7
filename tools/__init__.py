"""The command line, evaluation, benchmarks and the papers' experiments."""
