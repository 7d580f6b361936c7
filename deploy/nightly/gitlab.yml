# Include from .gitlab-ci.yml, and add a pipeline schedule. Green when the tests pass; red, with a
# reproduction in the log and as an artifact, when they fail.
# Set the CI/CD variable CARVE_SOURCE to where pip finds carve, such as git+https://HOST/carve.git
carve:
  image: python:3.14  # Or any image that has python3.14 beside your project's toolchain.
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  timeout: 1h
  resource_group: carve
  variables:
    TEST_COMMAND: make test
    TIME_BUDGET: 45m
    GIT_DEPTH: 0  # carve compares a failing commit with the last green one.
    CARVE_VENV: /tmp/carve-$CI_JOB_ID
  cache:
    - key: carve-$CI_COMMIT_SHA
      paths: [.carve-store]
      when: always
    - key: carve-green-$CI_COMMIT_REF_SLUG  # It is saved only by a green job.
      paths: [.carve-green]
  before_script:
    # Install your project's dependencies here.
    - python3.14 -m venv "$CARVE_VENV"
    - $CARVE_VENV/bin/pip install --quiet "$CARVE_SOURCE"
  script:
    - |
      green=$(git rev-parse -q --verify "$(cat .carve-green 2>/dev/null)^{commit}") || true
      result=$("$CARVE_VENV/bin/carve" --json --resume --store .carve-store \
        --exclude /.carve-green ${green:+--good "$green"} \
        --time-budget "$TIME_BUDGET" --command "$TEST_COMMAND") || true
      printf '%s\n' "$result"
      [ ! -e carve-out/REPRO.md ] || cat carve-out/REPRO.md
      # The artifact must not hold a .env file, a key or anything else that is private.
      printf '%s' "$result" | "$CARVE_VENV/bin/python" -Ic '
      import json, os, sys
      result = json.load(sys.stdin)
      for path in result.get("private", ()):
          os.remove("carve-out/" + path)
      sys.exit(result["status"] != "no_failure")' && git rev-parse HEAD >.carve-green
  artifacts:
    when: on_failure
    expose_as: reproduction
    paths: [carve-out/]
    expire_in: 30 days
