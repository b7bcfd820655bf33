"""What a column's name says about the column."""

import re

SECONDS = {
    word: seconds
    for seconds, spellings in {
        1e-3: "ms msec millis millisecond milliseconds",
        1.0: "s sec secs second seconds",
        60.0: "m min mins minute minutes",
        3600.0: "h hr hrs hour hours",
        86400.0: "d day days",
    }.items()
    for word in spellings.split()
}
# fmt: off
_CLOCKS = {
    "time", "t", "elapsed", "wall", "walltime", "wallclock", "clock", "runtime", "duration",
    "timestamp", "date", "datetime",
}
# Any other word, as in "epoch time" or "images per second", makes it something else than a clock.
_OF_CLOCKS = {
    "total", "cumulative", "cum", "accumulated", "relative", "real", "in", "since", "start",
    "run", "train", "training", "stamp", "utc", "unix",
}
_NEVER_SCORES = {
    "epoch", "epochs", "step", "steps", "iter", "iters", "iteration", "iterations", "batch",
    "samples", "examples", "images", "tokens", "index", "unnamed", "id", "seed", "run", "lr",
    "learning", "momentum", "throughput", "speed", "memory", "mem", "cost", "price",
}
_COUNTERS = {"epoch", "epochs", "step", "steps", "iter", "iteration"}
_TRAINING = {"train", "training", "trn"}
_HELD_OUT = {"val", "valid", "validation", "eval", "test", "dev"}
_LOSSES = {"loss", "perplexity", "ppl", "nll", "entropy", "bpc", "bpb", "mae", "mse", "rmse"}
_ERRORS = {"error", "err", "wer", "cer", "fid"}
_GAINS = {
    "accuracy", "acc", "top", "f", "map", "ap", "auc", "auroc", "bleu", "rouge", "iou", "miou",
    "dice", "precision", "recall", "psnr", "ssim", "reward", "bbox", "segm", "clip",
}
# fmt: on


def words(name: str) -> list[str]:
    """Of `top1Accuracy`: top, 1 and accuracy."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)  # but mAP is one word
    return re.findall(r"[^\W\d_]+|\d+", spaced.lower())


def plain(name: str) -> str:
    return "".join(words(name))


def is_clock(name: str) -> bool:
    found = set(words(name)) - _OF_CLOCKS
    return bool(found) and found <= _CLOCKS | SECONDS.keys()


def is_duration(name: str) -> bool:
    return not {"elapsed", "runtime", "duration", "total", "since"}.isdisjoint(words(name))


def unit_s(name: str) -> float | None:
    return next((SECONDS[word] for word in words(name)[::-1] if word in SECONDS), None)


def is_counter(name: str) -> bool:
    return bool(found := set(words(name)) - {"global", "num"}) and found <= _COUNTERS


def is_held_out(name: str) -> bool:
    return not _HELD_OUT.isdisjoint(words(name))


def is_loss(name: str) -> bool:
    return not _LOSSES.isdisjoint(words(name))


def lower_is_better(name: str) -> bool | None:
    found = set(words(name))
    if found & {"neg", "negative"}:  # Either a likelihood to lower, or an error to raise.
        return None
    return True if found & (_LOSSES | _ERRORS) else False if found & _GAINS else None


def likely_scores(names: list[str]) -> list[str]:
    """Those that a target could be meant for. Where one is left, it is the score."""
    others = _NEVER_SCORES | _CLOCKS | {word for word in SECONDS if len(word) > 1}
    left = [n for n in names if lower_is_better(n) is not None or others.isdisjoint(words(n))]
    left = [name for name in left if plain(name)]
    left = [name for name in left if _TRAINING.isdisjoint(words(name))] or left
    # Keras calls the training figure "accuracy", and the held-out one "val_accuracy".
    twins = {
        "".join(word for word in words(name) if word not in _HELD_OUT)
        for name in left
        if is_held_out(name)
    }
    return [name for name in left if plain(name) not in twins]
