"""What both runners share: the frame feed, target ids, stage calls, pacing, stalls and thread limits."""
