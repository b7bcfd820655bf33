#!/usr/bin/env bash
# Adds the other eight loader libraries: to .venv, or to .venvs/NAME where they conflict with it.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! cmp -s pyproject.toml .venv/installed-all.toml; then
    echo "Installing seven more loader libraries into .venv (about 3 GB)."
    .venv/bin/pip install --quiet --editable '.[dali,torchdata,litdata,spdl,grain,ray,tfdata]'
    cp pyproject.toml .venv/installed-all.toml
fi

# An environment lies over .venv, so it holds only what differs, and torch is the same in both.
for name in mosaic; do
    environment=.venvs/$name
    cmp -s pyproject.toml "$environment/installed.toml" && continue
    echo "Installing $name into $environment."
    .venv/bin/python -m venv "$environment"
    site='import sysconfig; print(sysconfig.get_path("purelib"))'
    .venv/bin/python -c "$site" >"$("$environment/bin/python" -c "$site")/shared.pth"
    "$environment/bin/pip" install --quiet --no-warn-conflicts --editable ".[$name]"
    cp pyproject.toml "$environment/installed.toml"
done
