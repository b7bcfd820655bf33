# Fails a pull request that slows data loading down, compared with the latest run on main.
# Copy this file to .github/workflows/loaderbench.yml, and loaderbench.toml to the repository's root.
name: loaderbench

on:
  pull_request:
  push:
    branches: [main]
  # GitHub drops a cache after 7 days without use, and the baseline with it.
  schedule:
    - cron: "17 4 * * 1,4"
  workflow_dispatch:

permissions:
  contents: read

# Runs on main go one at a time, so that the newest baseline is of the newest commit.
concurrency:
  group: loaderbench-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  # CHANGE THIS to loaderbench's git URL, pinned to a tag or a commit.
  # A library other than torch needs its extra: "loaderbench[webdataset] @ git+https://...".
  LOADERBENCH_REQUIREMENT: "loaderbench @ git+https://github.com/OWNER/loaderbench@COMMIT"

jobs:
  benchmark:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      # Add what your own pipeline imports, such as: -r requirements.txt
      - name: Install
        run: python -m pip install "$LOADERBENCH_REQUIREMENT"

      # A cache cannot be changed, so each run on main saves under a new key, and the prefix finds
      # the newest. Every branch can read the default branch's caches; no other can write them.
      # Runs of another loaderbench.toml may not be comparable, so its hash is in the prefix.
      - name: Restore the baseline
        id: baseline
        uses: actions/cache/restore@v5
        with:
          path: loaderbench-baseline
          key: loaderbench-${{ hashFiles('loaderbench.toml') }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: loaderbench-${{ hashFiles('loaderbench.toml') }}-

      - name: Measure
        id: measure
        run: loaderbench compare --config loaderbench.toml --out loaderbench-result

      # Also after a loader has failed, so that the job's summary names it.
      - name: Check against the baseline
        if: ${{ !cancelled() && hashFiles('loaderbench-result/result.json') != '' }}
        run: |
          if [ -f loaderbench-baseline/result.json ]; then
            loaderbench check loaderbench-baseline loaderbench-result --markdown "$GITHUB_STEP_SUMMARY"
          else
            message="Nothing was checked: main has no baseline for this loaderbench.toml yet."
            echo "::warning::$message"
            echo "$message" >> "$GITHUB_STEP_SUMMARY"
          fi

      - name: Upload the report
        if: ${{ !cancelled() && hashFiles('loaderbench-result/result.json') != '' }}
        uses: actions/upload-artifact@v7
        with:
          name: loaderbench-report-${{ github.run_attempt }}
          path: loaderbench-result

      # Also after a failed check: a slowdown that was merged fails once, not every later run.
      # A cache is found only under the path that it was saved from, hence the copy.
      - name: Make this result the baseline
        id: promote
        if: ${{ !cancelled() && github.ref == 'refs/heads/main' && steps.measure.outcome == 'success' }}
        run: |
          mkdir -p loaderbench-baseline
          cp loaderbench-result/result.json loaderbench-baseline/

      - name: Save the baseline
        if: ${{ !cancelled() && steps.promote.outcome == 'success' }}
        uses: actions/cache/save@v5
        with:
          path: loaderbench-baseline
          key: ${{ steps.baseline.outputs.cache-primary-key }}
