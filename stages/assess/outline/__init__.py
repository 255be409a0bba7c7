"""The figure-ground mask, which finds where the target ends. The template only finds where its pattern is."""
