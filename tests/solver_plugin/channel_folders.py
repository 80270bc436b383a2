"""Channel folders for the tests of whole channels, and a server for them."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def record(text, *depends, **fields):
    """Return the record "name version" or "name version build"."""
    name, version, build = [*text.split(), "0"][:3]
    identity = {"name": name, "version": version, "build": build, "build_number": 0}
    return {**identity, "subdir": "linux-64", "depends": list(depends), **fields}


def file_of(record):
    return "{name}-{version}-{build}.tar.bz2".format(**record)


def write_channel(folder, *records, **info):
    for subdir in {"noarch", *(each["subdir"] for each in records)}:
        packages = {file_of(each): each for each in records if each["subdir"] == subdir}
        index = Path(folder, subdir, "repodata.json")
        index.parent.mkdir(parents=True, exist_ok=True)
        index.write_text(json.dumps({"info": {"subdir": subdir, **info}, "packages": packages}))
    return str(Path(folder).absolute())


def findings(cli, *arguments):
    """Return the exit status, and each finding of the first platform by "name version"."""
    status, out, err = cli("audit", "--json=-", *arguments)
    assert out, err
    found = json.loads(out)["platforms"][0]["findings"]
    return status, {f"{each['name']} {each['version']}": each for each in found}


def kinds(found):
    return {key: each["kind"] for key, each in found.items()}


@contextmanager
def served(folder, refuse=lambda request: None):
    """Yield the host and port of a server. ``refuse`` may give the status for a request."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            status = refuse(self)
            self.send_error(status) if status else super().do_GET()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
