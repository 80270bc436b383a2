#!/bin/sh
# Build into dist/: "wheels" makes the source archives and wheels, "channel" the conda packages.
# Run from the workspace root, by a pixi task.
set -eu

case "$1" in
wheels)
    rm -f dist/*.whl dist/*.tar.gz
    # build makes each wheel from its source archive, which shows that the archive is whole.
    for project in . src/pytest_torch src/pytest_r_snapshot; do
        python -m build --no-isolation --outdir dist "$project"
    done
    ;;
channel)
    rm -rf dist/channel
    # Below the checkout, the recipe's tests would pick up the checkout's pytest settings.
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    conda build recipe --override-channels --channel conda-forge --no-anaconda-upload \
        --croot "$work" --output-folder "$work/channel"
    # Only packages that passed their tests get here.
    mkdir -p dist
    mv "$work/channel" dist/channel
    ;;
*)
    echo "usage: recipe/build-dist.sh wheels|channel" >&2
    exit 2
    ;;
esac
