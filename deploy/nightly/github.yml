# Copy to .github/workflows/carve.yml. Green when the tests pass; red, with a reproduction as the
# job's summary, when they fail.
name: carve

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: carve

env:
  CARVE_SOURCE: ${{ vars.CARVE_SOURCE }}  # Where pip finds carve, such as git+https://HOST/carve.git
  TEST_COMMAND: make test
  TIME_BUDGET: 45m

jobs:
  reduce:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 0  # carve compares a failing commit with the last green one.

      # Install your project's toolchain and dependencies here. It may use any Python.

      - uses: actions/setup-python@v7
        id: python
        with:
          python-version: "3.14"
          update-environment: false  # This one is for carve alone.

      - name: Install carve
        env:
          CARVE_PYTHON: ${{ steps.python.outputs.python-path }}
        run: |
          "$CARVE_PYTHON" -m venv "$RUNNER_TEMP/carve"
          "$RUNNER_TEMP/carve/bin/pip" install --quiet "$CARVE_SOURCE"

      - uses: actions/cache/restore@v6
        with:
          path: ${{ runner.temp }}/carve-store
          key: carve-${{ github.sha }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: carve-${{ github.sha }}-

      - uses: actions/cache@v6  # It is saved only by a green job.
        with:
          path: ${{ runner.temp }}/carve-green
          key: carve-green-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: carve-green-

      - name: Reduce
        run: |
          mkdir -p "$RUNNER_TEMP/carve-store"
          green=$(git rev-parse -q --verify "$(cat "$RUNNER_TEMP/carve-green" 2>/dev/null)^{commit}") || true
          result=$("$RUNNER_TEMP/carve/bin/carve" --json --resume --store "$RUNNER_TEMP/carve-store" \
            ${green:+--good "$green"} --time-budget "$TIME_BUDGET" --command "$TEST_COMMAND") || true
          echo "$result"
          if [ "$(jq -r .status <<<"$result")" = no_failure ]; then
            echo "Nothing fails." >>"$GITHUB_STEP_SUMMARY"
            git rev-parse HEAD >"$RUNNER_TEMP/carve-green"
            exit 0
          fi
          # The artifact must not hold a .env file, a key or anything else that is private.
          jq -j '.private[]? | "carve-out/\(.)\u0000"' <<<"$result" | xargs -0 rm -f
          # GitHub drops a summary of over 1 MiB.
          [ ! -e carve-out/REPRO.md ] || head -c 1000000 carve-out/REPRO.md >>"$GITHUB_STEP_SUMMARY"
          exit 1

      - uses: actions/cache/save@v6
        if: always()
        with:
          path: ${{ runner.temp }}/carve-store
          key: carve-${{ github.sha }}-${{ github.run_id }}-${{ github.run_attempt }}

      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: carve-out
          path: carve-out
          include-hidden-files: true
          if-no-files-found: ignore
