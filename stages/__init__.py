"""The stages that graph files wire together, and the kernels they share."""
