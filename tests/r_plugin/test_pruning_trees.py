"""Whatever lies among the snapshots, pruning deletes just the recordings that no test uses."""

import json
import random
import shutil

import pytest
from r_projects import PRUNE, RECORD, says

NAMES = ["README.md", "input.csv", "old.txt", "a.json", "é x.txt", "test_x.py.txt", ".hidden"]
FOLDERS = ["", "test_x", "test_gone", "fixtures", "test_x/deep"]


def scatter(rng, root, sample):
    """Put files of a user's about, some of which look like ours. `sample` is a real recording."""
    metadata = sample.with_name(f"{sample.name}.r-meta")
    for _ in range(25):
        path = root / rng.choice(FOLDERS) / rng.choice(NAMES)
        if path.exists():
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        beside = path.with_name(f"{path.name}.r-meta")
        fields = json.loads(metadata.read_text())
        path.write_text(rng.choice(["mine", '{"format_version": 1, "value": {"type": "null"}}']))
        match rng.randrange(6):
            case 0:
                beside.write_text("notes on this file")
            case 1:
                beside.write_text(json.dumps(fields | {"name": path.stem}))
            case 2:
                shutil.copy(sample, path)
                shutil.copy(metadata, beside)
            case 3:
                shutil.copy(sample, path)
                beside.write_text(json.dumps(fields | {"name": path.stem, "format_version": 99}))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("folder", ["__r_snapshots__", "data"])
def test_pruning_deletes_its_own_and_nothing_else(project, folder, seed):
    project.ini("r_snapshot_dir = data" * (folder == "data"))
    project.write(says("used", "1"), says("unused", "2"))
    project.write(says("unused", "3"), name="test_gone.py")
    project.run(RECORD, passed=3)
    project.write(says("used", "1"))
    (project.path / "test_gone.py").unlink()
    root = project.path / folder
    scatter(random.Random(seed), root, root / "test_x/used.txt")
    shutil.copytree(root / "test_x", root / "backup")

    def tree():
        return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}

    before = tree()
    ours = {path for path in before if path.name[:6] == "unused" and path.parent.name != "backup"}
    result = project.run(PRUNE, passed=1)
    assert len(ours) == 4
    assert tree() == {path: content for path, content in before.items() if path not in ours}
    result.stdout.fnmatch_lines(["2 snapshots unused and deleted:", "* unknown, which no test*"])
