"""Serve the repodata of channels over HTTP on the loopback interface."""

import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import quote

import uvicorn
from fastapi import FastAPI, Request, Response

from .._specs import KNOWN_SUBDIRS, TEST_SUBDIR
from .channels import Channel


class ChannelServer:
    """FastAPI and uvicorn on a daemon thread, on a free port unless one is given.

    Only repodata exists, in the forms that a channel is served as. Anything else is a 404, which
    is also what makes a client fall back from one form to the next.
    """

    host = "127.0.0.1"

    def __init__(self, channels: Mapping[str, Channel], port: int = 0) -> None:
        self._channels = channels
        self._port_is_wanted = bool(port)
        self._worlds: dict[str, Mapping[str, Channel]] = {}
        # asyncio turns Nagle's algorithm off only if the protocol is spelt out. With it on,
        # each response waits 40 ms for an acknowledgement.
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        try:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self._socket.bind((self.host, port))
            # Requests queue from here on, so nobody has to wait for the thread.
            self._socket.listen()
        except OSError:
            self._socket.close()
            raise
        self.port: int = self._socket.getsockname()[1]
        config = uvicorn.Config(
            self._app(),
            log_config=None,
            access_log=False,
            lifespan="off",
            loop="asyncio",
            ws="none",
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._serve, name="channel-server", daemon=True)
        self._thread.start()

    def get_base_url(self) -> str:
        return f"http://{self.host}:{self.port}"

    def get_channel_url(self, channel: str) -> str:
        """Return the URL to give conda for a bundled channel or one from ``--conda-channels``."""
        return f"{self.get_base_url()}/{quote(channel)}"

    @contextmanager
    def publish(self, key: str, channels: Mapping[str, Channel]) -> Iterator[str]:
        """Serve the channels of one case below a URL of their own, and yield that URL."""
        self._worlds[key] = channels
        try:
            yield f"{self.get_base_url()}/_/{key}"
        finally:
            del self._worlds[key]

    def close(self) -> None:
        """Stop serving. uvicorn takes 0.2 s, which is waited for only to free a chosen port."""
        self._server.should_exit = True
        if self._port_is_wanted:
            self._thread.join(timeout=5)

    def _serve(self) -> None:
        with self._socket:
            self._server.run([self._socket])

    def _app(self) -> FastAPI:
        app = FastAPI(openapi_url=None, redirect_slashes=False)
        # Plain routes: typed parameters would load a second pydantic to validate two strings.
        for below in ("/_/{key}", ""):
            app.add_route(below + "/{path:path}", self._respond, ["GET", "HEAD"])
        return app

    async def _respond(self, request: Request) -> Response:
        key, parts = request.path_params.get("key"), request.path_params["path"].split("/")
        channels = self._worlds.get(key, {}) if key else self._channels
        # A label puts slashes into the name of a channel, and a shard has one in its path.
        for at, subdir in enumerate(parts):
            is_subdir = subdir in KNOWN_SUBDIRS or subdir == TEST_SUBDIR
            if is_subdir and (channel := channels.get("/".join(parts[:at]))):
                path = "/".join(parts[at + 1 :])
                if (data := channel.file(subdir, path)) is not None:
                    kind = "json" if path.endswith(".json") else "zstd"
                    return Response(data, media_type=f"application/{kind}")
        return Response(status_code=404)
