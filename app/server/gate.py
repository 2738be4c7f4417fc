"""The door of a shared server. Every request must bring one of two secrets: the visitors', or the host's."""

import hashlib
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from html import escape
from typing import Self
from urllib.parse import urlencode

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from hinormer import workspace
from hinormer.errors import DataError
from hinormer.workspace import files

IDENTITY = "hinormer_visitor"
_SECONDS_REMEMBERED = 180 * 86_400
# None that can be taken for another, since it is copied from a projector.
_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"
_FORM = (
    '<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>hinormer</title>'
    '<form style="font:18px system-ui;margin:20vh auto;width:max-content"><p>{}</p>{}'
    '<input name="key" aria-label="Key" autofocus autocomplete="off" style="font:inherit"> '
    '<button style="font:inherit">Enter</button></form>'
)


def _secret(groups: int) -> str:
    return "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(groups))


@dataclass(frozen=True)
class Keys:
    visitor: str = field(default_factory=lambda: _secret(3))
    host: str = field(default_factory=lambda: _secret(7))
    cookie: str = field(default_factory=lambda: f"hinormer_key_{secrets.token_hex(3)}")
    """Its own name, since the servers on one machine share their cookies."""

    @classmethod
    def kept(cls) -> Self:
        """The workspace's, so that a class's open tabs go on after a restart. Deleting the file gives new ones."""
        path = workspace.folder("server") / "keys.json"
        path.parent.chmod(0o700)
        with suppress(DataError, TypeError):
            return cls(**files.read_json(path))
        files.write_json(path, asdict(keys := cls()))
        return keys

    def accepted(self, typed: str) -> str | None:
        """The key that was typed, in whatever case and with or without its hyphens."""
        bare = "".join(filter(str.isalnum, typed.lower())).encode()
        return next(
            (key for key in (self.visitor, self.host) if secrets.compare_digest(bare, key.replace("-", "").encode())),
            None,
        )

    def is_host(self, cookies: Mapping[str, str]) -> bool:
        return self.accepted(cookies.get(self.cookie, "")) == self.host


KEYS: list[Keys] = []
"""The launcher puts them here. Empty where the app listens on this machine only."""


def identity(cookies: Mapping[str, str]) -> str:
    """What the workspace stores for a browser. It is a hash, so reading it lets nobody pass as that browser."""
    return hashlib.sha256(cookies.get(IDENTITY, "").encode()).hexdigest()[:20]


class Gate:
    """ASGI middleware, so that it also guards uploads, downloads and the WebSocket."""

    def __init__(self, app: ASGIApp) -> None:
        self.app, self.keys = app, KEYS[0]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self.app if scope["type"] == "lifespan" else self._answer(HTTPConnection(scope)))(scope, receive, send)

    def _answer(self, request: HTTPConnection) -> ASGIApp:
        typed = request.query_params.get("key") if request.scope["type"] == "http" else None
        view = [pair for pair in request.query_params.multi_items() if pair[0] != "key"]
        if typed is not None and (key := self.keys.accepted(typed)):
            key = self.keys.host if self.keys.is_host(request.cookies) else key  # a teacher who tries the class's link
            # Only a page's name is kept, so that no link can send the browser elsewhere.
            page = "".join(filter(str.isalpha, request.url.path))
            response = RedirectResponse(f"/{page}{'?' * bool(view)}{urlencode(view)}", 303)
            response.set_cookie(self.keys.cookie, key, httponly=True)
            response.set_cookie(
                IDENTITY, request.cookies.get(IDENTITY) or secrets.token_hex(16), _SECONDS_REMEMBERED, httponly=True
            )
            return response
        if (
            typed is None
            and self.keys.accepted(request.cookies.get(self.keys.cookie, ""))
            and request.cookies.get(IDENTITY)
        ):
            return self.app
        if request.scope["type"] == "websocket":
            return WebSocketClose(1008)
        hidden = "".join(f'<input type="hidden" name="{escape(name)}" value="{escape(word)}">' for name, word in view)
        words = "That is not the key." if typed else "Type the key that your host gave you."
        return HTMLResponse(_FORM.format(words, hidden), 403)
