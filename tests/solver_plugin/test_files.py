"""Writing changes a file's content, and nothing else about it."""

import os
import stat

import pytest

from pytest_conda_solvers._files import write_file

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")


def test_a_link_and_the_mode_of_its_file_stay(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to("real")

    write_file(link, "new")

    assert link.is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", 0o600)
    assert sorted(tmp_path.iterdir()) == [link, real]


def test_a_pipe_gets_the_text(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_file(pipe, "new")

        assert reader.read() == "new"
    assert pipe.is_fifo()
