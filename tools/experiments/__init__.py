"""The experiments of the two papers. Each is a function from a `Setup` to its `Result`s."""

# For each experiment: its function, and the options of `haartrack reproduce` that it accepts.
# Every experiment also accepts the data and the seed.
EXPERIMENTS = {
    "wang-tracks": ("wang.tracks", {"box", "centres", "show", "set"}),
    "wang-ablation": ("ablation.reselection", {"set"}),
    "woodley-model": ("woodley_model.model", {"clear", "occluded"}),
    "woodley-tracks": ("woodley_tracks.tracks", {"show", "set"}),
    "woodley-ablation": ("ablation.mask", {"set"}),
}
