#!/usr/bin/env bash
# Makes .venv with loaderbench and the five loader libraries. Quick when there is nothing to do.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}

apt_install() {
    command -v apt-get >/dev/null || return 1
    local sudo=()
    if [ "$(id -u)" != 0 ]; then
        command -v sudo >/dev/null || return 1
        sudo=(sudo)
    fi
    echo "Installing system packages with apt-get: $*"
    "${sudo[@]}" apt-get update -qq &&
        "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

if [ ! -x .venv/bin/pip ]; then
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "loaderbench needs Python 3.11 or newer. Name one, as in: make demo PYTHON=python3.12" >&2
        exit 1
    fi
    "$python" -c 'import ensurepip' 2>/dev/null || apt_install "$(basename "$python")-venv" || true
    "$python" -m venv .venv
fi

if ! cmp -s pyproject.toml .venv/installed.toml; then
    echo "Installing loaderbench, PyTorch and the loader libraries into .venv (several GB)."
    .venv/bin/pip install --quiet --editable '.[dev,webdataset,datasets,deeplake,s3,parquet,squad,coco,ffcv-deps]'
    cp pyproject.toml .venv/installed.toml
fi

if ! compgen -G '.venv/lib/*/site-packages/ffcv-*.dist-info' >/dev/null; then
    packages=(g++ pkg-config libopencv-dev libturbojpeg0-dev)
    headers=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("include"))')
    [ -e "$headers/Python.h" ] || packages+=("$(basename "$headers")-dev")
    can_build() {
        command -v g++ && pkg-config --exists opencv4 libturbojpeg && [ -e "$headers/Python.h" ]
    } >/dev/null 2>&1
    if ! { { can_build || apt_install "${packages[@]}"; } &&
        .venv/bin/pip install --quiet --no-deps ffcv==1.0.2; }; then
        echo "Going on without FFCV. To add it, run this and then make again:"
        echo "    sudo apt-get install -y ${packages[*]}"
    fi
fi

# The tests of remote storage start this S3 server, and are skipped without it.
if [ ! -x .venv/minio/bin/minio ] && command -v micromamba >/dev/null; then
    micromamba create --quiet -y -p "$PWD/.venv/minio" -c conda-forge minio-server ||
        echo "Going on without MinIO."
fi
