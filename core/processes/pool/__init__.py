"""The worker pool of a stage whose rows can be divided: dispatching, load balancing and the workers."""
