"""Shapes of the learning rate: from the share of training done, to a share of the peak rate."""

import math


def triangle(progress: float, warm_up: float) -> float:
    """A straight line up from nothing, and another back down to it."""
    return min(progress / warm_up, (1 - progress) / (1 - warm_up))


def cosine(progress: float, warm_up: float) -> float:
    """A straight line up from nothing, then half a cosine back down to it."""
    if progress < warm_up:
        return progress / warm_up
    return (1 + math.cos(math.pi * (progress - warm_up) / (1 - warm_up))) / 2


def one_cycle(progress: float, warm_up: float) -> float:
    """torch's `OneCycleLR`: up from a 25th, then down to nothing, on half cosines."""
    if progress < warm_up:
        return 1 - 0.96 * (1 + math.cos(math.pi * progress / warm_up)) / 2
    return cosine(progress, warm_up)


def staircase(progress: float, warm_up: float) -> float:
    """A straight line up from nothing, then tenfold drops at a half and at three quarters."""
    if progress < warm_up:
        return progress / warm_up
    return 1.0 if progress < 0.5 else 0.1 if progress < 0.75 else 0.01
