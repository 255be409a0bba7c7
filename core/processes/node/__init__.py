"""The process of one stage: its loop, inputs, outputs and flow control."""
