#!/usr/bin/env bash
# Adds the other eight loader libraries: to .venv, or to .venvs/NAME where they conflict with it.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! cmp -s pyproject.toml .venv/installed-all.toml; then
    echo "Installing seven more loader libraries into .venv (about 3 GB)."
    .venv/bin/pip install --quiet --editable '.[dali,torchdata,litdata,spdl,grain,ray,tfdata]'
    cp pyproject.toml .venv/installed-all.toml
fi

# It lies over .venv, so it holds only what differs, and torch is the same in both.
mosaic=.venvs/mosaic
if ! cmp -s pyproject.toml $mosaic/installed.toml; then
    echo "Installing MosaicML Streaming into $mosaic."
    .venv/bin/python -m venv $mosaic
    site='import sysconfig; print(sysconfig.get_path("purelib"))'
    .venv/bin/python -c "$site" >"$($mosaic/bin/python -c "$site")/shared.pth"
    $mosaic/bin/pip install --quiet --no-warn-conflicts --editable '.[mosaic]'
    # squad needs .venv's transformers 5, on which the library runs in spite of its pin.
    $mosaic/bin/pip uninstall --quiet -y transformers tokenizers huggingface-hub
    cp pyproject.toml $mosaic/installed.toml
fi
