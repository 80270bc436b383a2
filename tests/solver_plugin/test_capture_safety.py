"""conda-solver-tests capture changes no prefix, and writes nothing private into the case."""

import base64
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from conda_user import captured_case, captured_plan, contents, record, user  # noqa: F401

# ruff: noqa: F811  (the fixture "user" is imported)

LOGIN, TOKEN = "alice:hunter2", "tk-0123-abcd"


class PrivateChannels(SimpleHTTPRequestHandler):
    """Answers only if the password and the token are both there."""

    def do_GET(self):
        login = f"Basic {base64.b64encode(LOGIN.encode()).decode()}"
        if self.headers["Authorization"] != login or not self.path.startswith(f"/t/{TOKEN}/"):
            return self.send_error(401)
        self.path = self.path.removeprefix(f"/t/{TOKEN}")
        return super().do_GET()

    def log_message(self, *args):
        pass


@pytest.fixture
def private_url(user):
    handler = partial(PrivateChannels, directory=user.channels)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{LOGIN}@127.0.0.1:{server.server_port}/t/{TOKEN}/skunkworks"
        server.shutdown()


@pytest.mark.parametrize("solver", ["classic", "libmamba"])
def test_no_token_password_host_or_path_reaches_the_file(user, cli, private_url, solver):
    folder = (user.channels / "main").as_uri()
    old = record("lib-1", license=f"see {user.home}/LICENSE", requested_spec=f"{private_url}::lib")
    app = record("app-1", "lib", url=f"{private_url}/linux-64/app-1-0.tar.bz2")
    user.publish(old, app, record("odd-1", f"{private_url}::lib"), channel="skunkworks")
    user.publish(record("tool-1"))
    user.configure(channels=[private_url, folder], pinned_packages=[f"{private_url}::odd"])
    user.install(
        old,
        origin=private_url,
        history=[f"{private_url}::lib"],
        pinned=f"# from {user.home}\nlib <2  # ask alice, or see {user.home}/notes\n",
    )

    status, out, err = cli(
        "capture", "install", "-p", user.prefix, "--solver", solver, "app", f"{folder}::tool"
    )

    assert status == 0, out + err
    assert captured_plan() == ([], ["app-1", "tool-1"])
    given = captured_case()["input"]
    assert (given["history_specs"], given["pinned_file"]) == (["channel-1::lib"], ["lib <2"])
    text = Path("captured.yaml").read_text(encoding="utf-8")
    secrets = ["alice", "hunter2", TOKEN]
    places = ["127.0.0.1", "skunkworks", user.home.name, user.prefix.name, "://"]
    assert [word for word in secrets + places if word in text] == []
    assert [word for word in secrets if word in out + err] == []


def test_a_refused_login_is_reported_without_the_password(user, cli, private_url):
    user.publish(record("app-1"), channel="skunkworks")

    status, out, err = cli("capture", "create", "-c", private_url.replace("alice", "bob"), "app")

    assert status == 2
    assert "401" in err
    assert [word for word in ("hunter2", TOKEN) if word in out + err] == []


@pytest.mark.parametrize(
    "then", ["install -c {} app", "install --bogus={}", "install '{}::app", "{}", "install {}::app"]
)
def test_a_refused_step_is_quoted_without_the_password(user, cli, capsys, private_url, then):
    user.publish(record("app-1"))

    try:
        status, out, err = cli("capture", "create", "app", "--then", then.format(private_url))
    except SystemExit as usage:
        status, (out, err) = usage.code, capsys.readouterr()

    assert (status, "skunkworks" in err) == (2, True)
    assert [word for word in ("hunter2", TOKEN) if word in out + err] == []


def test_the_prefix_is_unchanged_even_where_conda_would_tidy_it(user, cli):
    """With pip interoperability on, conda deletes the record of a package that pip replaced."""
    site = "lib/python3.12/site-packages"
    python, six = record("python-3.12.0"), record("six-1", "python")
    user.configure(prefix_data_interoperability=True, add_pip_as_python_dependency=False)
    user.publish(python, six, record("app-1"))
    user.install(python, {**six, "files": [f"{site}/six-1.dist-info/RECORD"]}, history=["python"])
    by_pip = user.prefix / site / "six-2.dist-info"
    by_pip.mkdir(parents=True)
    (by_pip / "METADATA").write_text("Metadata-Version: 2.1\nName: six\nVersion: 2\n")
    (by_pip / "RECORD").write_text("six-2.dist-info/METADATA,,\nsix-2.dist-info/RECORD,,\n")
    before = contents(user.prefix)

    status, out, err = cli("capture", "install", "-p", user.prefix, "app")

    assert status == 0, out + err
    assert captured_case()["input"]["pip_installed"] == [{"name": "six", "version": "2"}]
    assert contents(user.prefix) == before
    user.conda_plan("install", "-p", user.prefix, "app")
    assert contents(user.prefix) != before


def test_the_base_environment_updates_conda_and_keeps_its_cache_as_it_was(user, cli, monkeypatch):
    user.publish(record("conda-1"), record("conda-2"), record("app-1"))
    user.install(record("conda-1"), history=["conda"])
    user.configure(pkgs_dirs=None)
    for path in (user.prefix / "bin" / "conda", user.prefix / "pkgs" / "cache" / "old.json"):
        path.parent.mkdir(parents=True)
        path.touch()
    monkeypatch.setenv("CONDA_EXE", str(user.prefix / "bin" / "conda"))
    before = contents(user.prefix)

    status, out, err = cli("capture", "install", "-n", "base", "--solver=classic", "app")

    assert status == 0, out + err
    assert captured_plan() == (["conda-1"], ["app-1", "conda-2"])
    assert contents(user.prefix) == before
