#!/usr/bin/env bash
# The CUDA tests, then a comparison that loads an H100, with the Python and loaders already here.
# Needs no network. Wheels in $WHEELS are installed too, into a folder that is then removed.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

shopt -s nullglob
"$python" -m pip install --quiet --no-index --no-deps --no-build-isolation \
    --target "$work/site" . "${WHEELS:-wheels}"/*.whl
export PYTHONPATH="$work/site${PYTHONPATH:+:$PYTHONPATH}" LOADERBENCH_CACHE="$work/cache"

if ! "$python" -c 'import sys, torch; sys.exit(not torch.cuda.is_available())'; then
    echo "gpu-check needs an NVIDIA GPU that torch can use." >&2
    exit 2
fi

status=0
"$python" -m pytest -q -m cuda tests/trial || status=$?
"$python" -m pytest -q -m cuda -n 10 tests/workloads tests/loaders || status=$?
"$python" -P -m loaderbench compare --device cuda --measure throughput --repeats 2 --timeout 120 \
    --data 'synthetic[samples=10240]' \
    --workload 'classify[model=resnet50,size=224,batch_size=256,min_scale=0.08,lr=0.001]' \
    ${LOADERS:+--loaders "$LOADERS"} ${RESULT:+--out "$RESULT"} || status=$?
exit "$status"
