# pixi reads this on entering an environment.
python "$PIXI_PROJECT_ROOT/.ci/develop.py" >&2
