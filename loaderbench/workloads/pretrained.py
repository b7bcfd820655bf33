"""Pretrained models from a folder or from the Hugging Face hub, and the packages that read them."""

from pathlib import Path

from loaderbench import plugins, units
from loaderbench.errors import UsageError

# Not the copies for other frameworks, which are most of a repository's bytes.
FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]
OLDER_WEIGHTS = ["pytorch_model*.bin"]


def require_packages(workload: str, *packages: str) -> None:
    if missing := [name for name in packages if not plugins.versions([name])]:
        raise UsageError(
            f"{workload} needs {units.listed(missing)}. Run: pip install {' '.join(missing)}"
        )


def model_folder(name: str, *, download: bool) -> Path:
    """Without `download` it opens no connection. With it and no network, the hub's cache serves."""
    from huggingface_hub import snapshot_download

    if (folder := Path(name).expanduser()).is_dir():
        return folder

    def snapshot(files: list[str]) -> Path:
        return Path(
            snapshot_download(
                name, allow_patterns=files, ignore_patterns="*/*", local_files_only=not download
            )
        )

    try:
        folder = snapshot(FILES)
        return folder if any(folder.glob("model*.safetensors")) else snapshot(OLDER_WEIGHTS)
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise UsageError(
            f'"{name}" is not a folder, and the Hugging Face hub did not supply it: {cause}\n'
            "Check the name and the network, or give a folder that holds the model."
        ) from None
