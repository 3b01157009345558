"""Where a server is, kept apart from the secrets that open it."""

import base64
import json
import os
import re
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from tricd_hf.errors import TriCDError

KEY_VARIABLE, OPENAI_KEY_VARIABLE = "TRICD_ENDPOINT_KEY", "OPENAI_API_KEY"
OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
OPENAI_ORIGIN = re.compile(r"https://([a-z]+\.)?api\.openai\.com:443")
# Stand-ins such as "EMPTY" or "no" are shorter, and may well be part of an answer.
SHORTEST_REAL_KEY = 8


class Address:
    """A server's URL, and the credentials that are meant for it.

    `url` is safe to show and to store. `key`, `headers` and `query` are not.
    """

    def __init__(self, endpoint: str) -> None:
        try:
            parts = urlsplit(endpoint.strip())
            whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            whole = False
        if not whole or "@" in parts.path + parts.fragment:
            raise TriCDError("--endpoint must be a URL, such as http://localhost:8000/v1.")
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self.key_variable, self.headers = KEY_VARIABLE, {}
        self.key_advice = (
            f"Set {KEY_VARIABLE} to its key. {OPENAI_KEY_VARIABLE} goes only to OpenAI, and to the "
            "server in OPENAI_BASE_URL."
        )
        own = origin(self.url)
        if OPENAI_ORIGIN.fullmatch(own) or own == origin(os.environ.get("OPENAI_BASE_URL", "")):
            named = {header: _variable(name) for header, name in OPENAI_HEADERS.items()}
            self.headers = {header: value for header, value in named.items() if value}
            if _variable(OPENAI_KEY_VARIABLE) or not _variable(KEY_VARIABLE):
                self.key_variable = OPENAI_KEY_VARIABLE
                self.key_advice = f"Set {OPENAI_KEY_VARIABLE} to its key."
        self.key = _variable(self.key_variable)
        if self.key:
            self.headers["Authorization"] = f"Bearer {self.key}"
        self.query = dict(parse_qsl(parts.query))
        secrets = [self.key, *self.query.values()]
        if parts.username is not None:
            login = [unquote(parts.username), unquote(parts.password or "")]
            token = base64.b64encode(":".join(login).encode()).decode()
            self.headers["Authorization"] = f"Basic {token}"
            secrets += [*login, token]
        spellings = {s for raw in secrets for s in (raw, quote(raw, ""), json.dumps(raw)[1:-1])}
        self._secrets = sorted(filter(None, spellings), key=len, reverse=True)

    def clean_reply(self, text: str) -> str:
        text = text.encode(errors="replace").decode()  # Half an emoji cannot be stored.
        for secret in self._secrets:
            if len(secret) >= SHORTEST_REAL_KEY:
                text = text.replace(secret, "***")
        return text

    def clean_error(self, text: str) -> str:
        """One short line without any secret. It is cut last, so that no half of one is left."""
        text = self.clean_reply(text)
        for secret in self._secrets:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
        return " ".join(text.split())[:300]


def origin(url: str) -> str:
    """The scheme, host and port, which together name a server. Empty if `url` is malformed."""
    try:
        parts = urlsplit(url.strip())
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return ""
    return f"{parts.scheme}://{parts.hostname}:{port}"


def _variable(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise TriCDError(f"{name} holds a character that no key has. Set it again.")
    return value
