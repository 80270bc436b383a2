"""A conda user for the tests of capture: a home folder, channels on disk and environments."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml


def record(text, *depends, **fields):
    """Return repodata's record for "name-version"."""
    name, _, version = text.rpartition("-")
    basics = {"name": name, "version": version, "build": "0", "build_number": 0}
    return {**basics, "subdir": "linux-64", "depends": list(depends), "md5": "0" * 32, **fields}


def _filename(fields):
    return f"{fields['name']}-{fields['version']}-{fields['build']}.tar.bz2"


class User:
    def __init__(self, home):
        self.home = home
        self.channels = home / "my channels"
        self.prefix = home / "envs" / "wörk"
        self.configure()

    def configure(self, **settings):
        """Write the condarc. Every channel name means a folder in the user's home."""
        condarc = {
            "channel_alias": self.channels.as_uri(),
            "channels": ["main"],
            "default_channels": ["main"],
            "subdir": "linux-64",
            "pkgs_dirs": [str(self.home / "pkgs")],
            "envs_dirs": [str(self.prefix.parent)],
            "number_channel_notices": 0,
            "remote_max_retries": 0,
            **settings,
        }
        kept = {key: value for key, value in condarc.items() if value is not None}
        (self.home / ".condarc").write_text(yaml.safe_dump(kept), encoding="utf-8")

    def publish(self, *records, channel="main", filename="repodata.json", with_subdir=True):
        for subdir in ("linux-64", "noarch"):
            packages = {_filename(each): each for each in records if each["subdir"] == subdir}
            if not with_subdir:
                packages = {
                    fn: {k: v for k, v in r.items() if k != "subdir"} for fn, r in packages.items()
                }
            path = self.channels / channel / subdir / filename
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps({"info": {"subdir": subdir}, "packages": packages}))

    def install(self, *records, history=(), pinned=None, origin=None):
        """Leave the files in the prefix that an install from the channel ``origin`` would."""
        meta = self.prefix / "conda-meta"
        meta.mkdir(parents=True)
        for each in records:
            channel = f"{origin or (self.channels / 'main').as_uri()}/{each['subdir']}"
            places = {
                "channel": channel,
                "fn": _filename(each),
                "url": f"{channel}/{_filename(each)}",
                "extracted_package_dir": str(self.home / "pkgs" / each["name"]),
            }
            path = meta / _filename(each).replace(".tar.bz2", ".json")
            path.write_text(json.dumps({"files": [], **places, **each}))
        (meta / "history").write_text(
            f"==> 2024-05-06 07:08:09 <==\n# cmd: {self.home}/bin/conda create -p {self.prefix}\n"
            + "".join(f"+main/linux-64::{_filename(each)[:-8]}\n" for each in records)
            + f"# update specs: {list(history)!r}\n",
            encoding="utf-8",
        )
        if pinned:
            (meta / "pinned").write_text(pinned, encoding="utf-8")

    def conda_plan(self, *args):
        """Return what the real conda command would unlink and link, as "name-version"."""
        command = [sys.executable, "-m", "conda", *map(str, args), "--dry-run", "--json"]
        answer = json.loads(subprocess.run(command, capture_output=True, timeout=300).stdout)
        assert answer.get("success"), answer
        return tuple(
            sorted(f"{r['name']}-{r['version']}" for r in answer.get("actions", {}).get(key, ()))
            for key in ("UNLINK", "LINK")
        )


def captured_case():
    (case,) = yaml.safe_load(Path("captured.yaml").read_text(encoding="utf-8"))["tests"]
    return case


def captured_plan():
    """Return what the captured case expects, in the form of ``User.conda_plan``."""
    output = captured_case()["output"]
    lists = output.get("unlink_precs", ()), output.get("link_precs", output.get("final_state"))
    return tuple(
        sorted(dist.partition("::")[2].rpartition("-")[0] for dist in dists) for dists in lists
    )


def captured_packages():
    return sorted(f"{p['name']}-{p['version']}" for p in captured_case()["input"]["packages"])


def contents(folder):
    """Return all that a change to a folder would show in."""
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in (folder, *folder.rglob("*"))
    }


@pytest.fixture
def user(pytester, tmp_path, monkeypatch):
    """Make a new user the one whose settings conda reads."""
    for name in [name for name in os.environ if name.startswith(("CONDA", "XDG_"))]:
        monkeypatch.delenv(name)
    home = tmp_path / "jdoe"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("CONDA_OVERRIDE_CUDA", "")
    monkeypatch.setenv("no_proxy", "*")
    return User(home)
