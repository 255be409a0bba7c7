"""Small labelled clips of the bright square that the toy pipeline follows."""

from contextlib import closing

import cv2
import numpy as np

from haartrack.stages.sinks.encoder import Encoder
from support import toys


def images(count=20):
    source = toys.Square(toys.SquareParams(frames=count))
    return [frame.image for frame in iter(source.step, None)]


def boxes(count=20):
    return np.array([toys.square_at(index) for index in range(count)])


def write_video(path, count=20):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(Encoder(path, toys.SquareParams.size)) as encoder:
        for index, image in enumerate(images(count)):
            encoder.write(image, index / 25)
    return path


def write_pictures(folder, pattern="{:04d}.png", count=20):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / pattern.format(number + 1) for number in range(count)]
    for path, image in zip(paths, images(count), strict=True):
        cv2.imwrite(str(path), image)
    return paths


def write_truth(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, rows, fmt="%g", delimiter=",")
    return path
