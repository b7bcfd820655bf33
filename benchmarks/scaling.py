"""How often `project`'s intervals hold the truth, on simulated learning curves."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from made_up_curves import SHAPES, tally

CURVES = 400
CASES = [
    *((shape, {"carried": 0.6, "validation": 1000}) for shape in SHAPES),
    *((shape, {"carried": 0.6, "repeats": 1}) for shape in SHAPES),
]

if __name__ == "__main__":
    print(f"{'':66}  declined  floor seen  exponent held  data held")
    for shape, options in CASES:
        found = tally(shape, CURVES, **options)
        cells = (
            f"{share:{width}.0%}" for share, width in zip(found, (10, 12, 15, 11), strict=True)
        )
        print(f"{shape:24}{options!s:42}{''.join(cells)}")
