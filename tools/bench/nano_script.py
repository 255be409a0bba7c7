"""The baseline of the `script` section: NanoTrack over a video, as a user of OpenCV would write it.

Usage: nano_script.py VIDEO X,Y,W,H BACKBONE.onnx HEAD.onnx OUT.csv
"""

import sys
from pathlib import Path

import cv2


def main(path: str, box: str, backbone: str, head: str, out: str) -> None:
    params = cv2.TrackerNano.Params()
    params.backbone, params.neckhead = backbone, head
    tracker, video = cv2.TrackerNano.create(params), cv2.VideoCapture(path)
    tracker.init(video.read()[1], [round(float(number)) for number in box.split(",")])
    with Path(out).open("w") as rows:
        while (read := video.read())[0]:
            print(*tracker.update(read[1])[1], sep=",", file=rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
