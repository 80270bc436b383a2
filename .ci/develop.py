"""Install the plugin of the pixi environment that is being entered, unless that is done already."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = {"default": ".", "r": "src/pytest_r_snapshot"}

folder = ROOT / FOLDERS.get(os.environ["PIXI_ENVIRONMENT_NAME"], "src/pytest_torch")
# The top-level file has the version of all three.
wanted = b"".join([bytes(folder), *((f / "pyproject.toml").read_bytes() for f in (ROOT, folder))])
stamp = Path(sys.prefix, "installed-plugin")
if not stamp.exists() or stamp.read_bytes() != wanted:
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--root-user-action=ignore"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, "-e", folder], check=True)
    stamp.write_bytes(wanted)
