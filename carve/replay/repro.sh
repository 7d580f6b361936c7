#!/bin/sh
# Replay a failure that carve recorded, with a Python that is new enough.
# Exit status: 1 if it reproduces, 0 if not, 2 if that cannot be told.
IFS=:
for directory in $PATH; do
  for python in "$directory"/python3 "$directory"/python3.[1-9][0-9] "$directory"/python; do
    if "$python" -I -S -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      exec "$python" -I -S -- "$(dirname -- "$0")/repro.py" "$@"
    fi
  done
done
echo "Inconclusive: this needs Python 3.11 or later"
exit 2
