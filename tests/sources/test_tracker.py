"""`Tracker`, `MultiTracker` and `track`, on the default pipeline."""

import copy
import gc
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest

import haartrack
from haartrack import Box, MultiTracker, State, Tracker
from haartrack.errors import InputError
from haartrack.tools.scene import Scene
from support.videos import write_video
