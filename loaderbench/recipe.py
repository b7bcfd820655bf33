"""The augmentation as data: a crop to a fixed size, a chance of a mirror, then further steps."""

import hashlib
import math
import random
from pathlib import Path

import msgspec

from loaderbench.errors import UsageError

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


class Resize(msgspec.Struct, frozen=True, tag=True):
    """The whole image, squashed to a square."""

    size: int

    def box(self, width: int, height: int) -> Box:
        return 0, 0, width, height


class PadAndCrop(msgspec.Struct, frozen=True, tag=True):
    """A shift of up to `padding` pixels each way, filled with black, as `RandomCrop` pads."""

    padding: int


class Cutout(msgspec.Struct, frozen=True, tag=True):
    """A black square, at a random place wholly within the image."""

    side: int


class ColourJitter(msgspec.Struct, frozen=True, tag=True):
    """torchvision's `ColorJitter`."""

    brightness: float = 0.0
    contrast: float = 0.0
    saturation: float = 0.0
    hue: float = 0.0


class RandAugment(msgspec.Struct, frozen=True, tag=True):
    """torchvision's: `count` random operations, at a magnitude from 0 to 30."""

    count: int = 2
    magnitude: int = 9


class Call(msgspec.Struct, frozen=True, tag=True):
    """A user's `file.py:function`, from an H×W×3 array of bytes to another of that shape."""

    function: str
    code: str = ""  # a digest of the file, so that editing it outdates whatever a recipe keys

    def __post_init__(self) -> None:
        if not self.code:
            file = Path(self.function.rpartition(":")[0]).expanduser()
            if not file.is_file():
                raise UsageError(
                    f'Call("{self.function}") must name a file.py:function that exists.'
                )
            msgspec.structs.force_setattr(
                self, "code", hashlib.sha256(file.read_bytes()).hexdigest()
            )

    def __str__(self) -> str:
        """Without the folder, which results must not hold."""
        return f"Call({Path(self.function).name})"


Crop = RandomResizedCrop | CentreCrop | Resize
Step = PadAndCrop | Cutout | ColourJitter | RandAugment | Call


class Recipe(msgspec.Struct, frozen=True):
    crop: Crop | None = None  # None for data without images
    flip: float = 0.0  # the probability of a horizontal mirror
    steps: tuple[Step, ...] = ()

    def __post_init__(self) -> None:
        if isinstance(self.flip, bool) or not 0 <= self.flip <= 1:
            raise UsageError(f"A recipe's flip is a probability, such as 0.5, not {self.flip}.")
        for step in self.steps:
            limits = {"side": self.size, "hue": 0.5, "magnitude": 30}
            for name, value in msgspec.structs.asdict(step).items():
                if not isinstance(value, str) and not 0 <= value <= limits.get(name, math.inf):
                    allowed = f"from 0 to {limits[name]}" if name in limits else "0 or more"
                    raise UsageError(f"In the recipe's {step}, {name} must be {allowed}.")

    @property
    def size(self) -> int:
        """The side of the images that come out."""
        return self._crop.size

    def box(self, width: int, height: int) -> Box:
        """The part of an image that is resized."""
        return self._crop.box(width, height)

    @property
    def _crop(self) -> Crop:
        if self.crop is None:
            raise UsageError("A recipe for images needs a crop, such as Resize(224).")
        return self.crop

    def pinned(self) -> "Recipe":
        """The crop alone, with no freedom left: the central square, or for `Resize` everything."""
        if isinstance(self.crop, CentreCrop):
            return Recipe(CentreCrop(self.size, 1.0))
        if isinstance(self.crop, RandomResizedCrop):
            return Recipe(RandomResizedCrop(self.size, scale=(1.0, 1.0), ratio=(1.0, 1.0)))
        return Recipe(self.crop)


def _centred(width: int, height: int, w: int, h: int) -> Box:
    w, h = max(1, w), max(1, h)
    return (width - w) // 2, (height - h) // 2, w, h
