"""What both runners share: feeding frames, keeping the list of targets, calling stages, detecting stalls."""
