#!/usr/bin/env bash
# Builds the runner's image on fairtrial's base image, and prints its name.
# BUILD_NETWORK is the Docker network for the build. Needs the project's environment on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir "$work/lent"
python helm/lend_network.py "$work/lent" /build
base=$(fairtrial images base --build-network "${BUILD_NETWORK:-default}")
tar -c --exclude __pycache__ README.md pyproject.toml requirements.lock \
  src helm images runner stats suites -C "$work" lent |
  docker build --quiet --network "${BUILD_NETWORK:-default}" --build-arg "BASE=$base" \
    --file images/Dockerfile - >"$work/id"
name=fairtrial-runner:$(cut -c 8-19 "$work/id")
docker tag "$(cat "$work/id")" "$name"
echo "$name"
