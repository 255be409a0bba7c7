"""What only the default stages share: their values, the feature lattice and colour histograms."""
