#!/usr/bin/env bash
# Runs from a test's runfiles, where python/ holds the built package.
export PYTHONPATH=$PWD/python${PYTHONPATH:+:$PYTHONPATH} PYTHONDONTWRITEBYTECODE=1
exec "$FAUX_PYTHON" "$@"
