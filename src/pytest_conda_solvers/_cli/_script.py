"""A shell script that repeats a solve with the plain program, and needs nothing of this package.

It writes the channels, the prefix and the settings into a temporary folder, serves the channels
on loopback with Python's own server, and runs the backend's command under limits.
"""

import base64
import os
import re
import shlex
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from .._cases.paths import SHARD_INDEX
from .._judging.harness import Harness
from .._solving.backend import Backend
from .._world.repodata import shard_files
from .._world.world import World

_START = """\
(
D=$(mktemp -d /tmp/solve.XXXXXX) && cd "$D" && mkdir www home && touch server.log || exit
python3 -u -m http.server 0 --bind 127.0.0.1 --directory www > server.log 2>&1 &
trap "kill $!; rm -rf $D" EXIT
until grep -q 'port [0-9]' server.log; do kill -0 $! || exit; sleep 0.1; done
PORT=$(grep -o 'port [0-9]*' server.log | cut -c6-)
fill() { sed -e "s|@HOME@|$D/home|g" -e "s|@PORT@|$PORT|g"; }
put() { mkdir -p "$(dirname "$1")" && ${2:-fill} > "$1"; }
"""
_LIMITS = "ulimit -d 2000000; ulimit -t 60"


def script_of(harness: Harness, world: World, backend: Backend, about: str) -> str:
    """``about`` becomes the opening comment."""
    with harness.staged(world, backend) as stage:
        replay = backend.replay(stage)
        files = {
            f"home/{path.relative_to(stage.home)}": path
            for path in sorted(stage.home.rglob("*"))
            if path.is_file()
        }
        own = {name: path.read_bytes() for name, path in files.items()}
        runnable = [name for name, path in files.items() if os.access(path, os.X_OK)]

    def portable(text: str) -> str:
        for old, new in (
            (stage.url, "http://127.0.0.1:@PORT@/channels"),  # settings append to this path
            (urlsplit(stage.url).netloc, "127.0.0.1:@PORT@"),
            (str(stage.home), "@HOME@"),
        ):
            text = text.replace(old, new)
        return text

    lines = [f"# {line}" for text in (about, *replay.caveats) for line in textwrap.wrap(text, 98)]
    lines.append(_START)
    for path, content in (*_channel_files(world), *own.items()):
        if path.endswith(".zst"):
            lines.append(
                _fed(f"put {shlex.quote(path)} 'base64 -d'", base64.b64encode(content).decode())
            )
        else:
            lines.append(_fed(f"put {shlex.quote(path)}", portable(content.decode())))
    lines += (f"chmod +x {shlex.quote(name)}" for name in runnable)
    programs = re.escape(str(Path(sys.executable).parent))
    command = re.sub(
        rf"(?<!\S){programs}/([\w.-]+)", r'"$(command -v \1 || echo \1)"', replay.command
    )
    lines += ["", _LIMITS, _fed("put run.sh", portable(command)), "sh run.sh", ")"]
    return "\n".join(lines) + "\n"


def _channel_files(world: World) -> Iterator[tuple[str, bytes]]:
    for channel in world.searched:
        for subdir in world.searched_subdirs:
            indexes = dict.fromkeys(("repodata.json", world.input.repodata_fn))
            paths = [name + ending for name in indexes for ending in ("", ".zst")]
            if channel.file(subdir, SHARD_INDEX):
                paths += shard_files(channel.document(subdir), subdir)
            for path in paths:
                if (content := channel.file(subdir, path)) is not None:
                    yield f"www/channels/{channel.name}/{subdir}/{path}", content


def _fed(command: str, text: str) -> str:
    """Give a command its input as a here-document, which the text can neither end nor leave."""
    end = "END"
    while end in text.split("\n"):
        end += "_"
    return f"{command} <<'{end}'\n{text.removesuffix(chr(10))}\n{end}"
