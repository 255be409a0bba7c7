"""The stages that graph files wire together.

The default graph runs `source`, `particles`, `integral`, `scoring`, `assess`, `occlusion`, `reselect` and
`sinks`, which share `common`. `papers` has the two published methods, `web` the browser's viewer, and
`kernels` the numerical code that several of these use.
"""
