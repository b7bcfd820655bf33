"""The augmentation as data: a crop that ends at a fixed size, then a chance of a mirror."""

import math
import random

import msgspec

Box = tuple[int, int, int, int]  # left, top, width, height


class RandomResizedCrop(msgspec.Struct, frozen=True, tag=True):
    """torchvision's crop: a random share of the area, at a random aspect ratio."""

    size: int
    scale: tuple[float, float] = (0.08, 1.0)
    ratio: tuple[float, float] = (3 / 4, 4 / 3)

    def box(self, width: int, height: int) -> Box:
        """Draws from `random`, which a DataLoader seeds apart in each worker."""
        narrowest, widest = self.ratio
        for _ in range(10):
            area = width * height * random.uniform(*self.scale)
            aspect = math.exp(random.uniform(math.log(narrowest), math.log(widest)))
            w, h = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
            if 0 < w <= width and 0 < h <= height:
                return random.randint(0, width - w), random.randint(0, height - h), w, h
        w, h = min(width, round(height * widest)), min(height, round(width / narrowest))
        return _centred(width, height, w, h)


class CentreCrop(msgspec.Struct, frozen=True, tag=True):
    """The central square whose side is `share` of the image's shorter one."""

    size: int
    share: float = 0.875

    def box(self, width: int, height: int) -> Box:
        side = round(min(width, height) * self.share)
        return _centred(width, height, side, side)


class Recipe(msgspec.Struct, frozen=True):
    crop: RandomResizedCrop | CentreCrop
    flip: float = 0.0  # the probability of a horizontal mirror

    def pinned(self) -> "Recipe":
        """The same steps with no freedom left: the whole central square, never mirrored."""
        if isinstance(self.crop, CentreCrop):
            return Recipe(CentreCrop(self.crop.size, 1.0))
        return Recipe(RandomResizedCrop(self.crop.size, scale=(1.0, 1.0), ratio=(1.0, 1.0)))


def _centred(width: int, height: int, w: int, h: int) -> Box:
    w, h = max(1, w), max(1, h)
    return (width - w) // 2, (height - h) // 2, w, h
