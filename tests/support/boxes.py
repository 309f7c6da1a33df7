"""Boxes, one at a time."""

import numpy as np


def area(box):
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def shared(a, b):
    return area([max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])])


def iou(a, b):
    return shared(a, b) and shared(a, b) / (area(a) + area(b) - shared(a, b))


def random_boxes(random, count):
    sides = random.uniform(0.2, 0.6, (count, 2))
    corners = random.uniform(0, 1 - sides)
    return np.hstack([corners, corners + sides])
