"""The Python interface: `tracker` (frame by frame), `video` (a whole video), `subscriber` and `attach`."""
