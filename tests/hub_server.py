"""A small Hugging Face Hub on the loopback interface, for tests with the real client.

    from tests import hub_server

    hub = hub_server.hub

    def test_download(hub):
        hub.add("owner/name", {"README.md": "text", "a.bin": b"..."}, repo_type="dataset")
        huggingface_hub.snapshot_download("owner/name", repo_type="dataset")

The fixture points this process and its children at the server, with an empty cache and no token.
`hub.log_in()` supplies the token that uploads, and private and gated repositories, need.
"""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
import yaml

TOKEN = "hf_loopback"
USER = "tester"

API = re.compile(r"/api/(model|dataset|space)s/([^/]+/[^/]+)(?:/([\w-]+)(?:/([^/]+)(?:/(.*))?)?)?")
RESOLVE = re.compile(r"/(?:(dataset|space)s/)?([^/]+/[^/]+)/resolve/([^/]+)/(.+)")


def digest(data):
    return hashlib.sha1(data).hexdigest()


@dataclass
class Repo:
    files: dict = field(default_factory=dict)
    private: bool = False
    gated: bool = False

    @property
    def commit(self):
        return digest(repr(sorted((n, digest(data)) for n, data in self.files.items())).encode())

    def entry(self, name):
        data = self.files[name]
        return {"type": "file", "path": name, "size": len(data), "oid": digest(data)}


class Refusal(Exception):
    """A status and the Hub's error code."""


class Hub(ThreadingHTTPServer):
    def __init__(self, monkeypatch):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}
        """(repo type, id) -> Repo"""
        self.downloads = []
        """The name of each file that was fetched, in order."""
        self._monkeypatch = monkeypatch

    def add(self, repo_id, files, repo_type="model", **flags):
        """Create a repository from name -> bytes or text. Flags: `private`, `gated`."""
        data = {n: d.encode() if isinstance(d, str) else d for n, d in files.items()}
        self.repos[repo_type, repo_id] = Repo(data, **flags)
        return self.repos[repo_type, repo_id]

    def log_in(self):
        self._monkeypatch.setenv("HF_TOKEN", TOKEN)

    def stop(self):
        """From here on, connections are refused, as on a machine without a network."""
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle_any(self):
        url = urlsplit(self.path)
        self.query = parse_qs(url.query)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.logged_in = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        try:
            self.route(unquote(url.path))
        except Refusal as refusal:
            status, code = refusal.args
            self.send({"error": code}, status, {"X-Error-Code": code, "X-Error-Message": code})

    do_GET = do_HEAD = do_POST = handle_any

    def send(self, body, status=200, headers=()):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def route(self, path):
        if path == "/api/validate-yaml":
            yaml.safe_load(json.loads(self.body)["content"].split("---")[1])
            self.send({"errors": [], "warnings": []})
        elif path == "/api/whoami-v2":
            self.need_login()
            self.send({"name": USER, "type": "user", "orgs": []})
        elif path == "/api/repos/create":
            self.create(json.loads(self.body))
        elif match := API.fullmatch(path):
            kind, name, action, revision, folder = match.groups()
            repo = self.repo(kind, name, revision)
            actions = {
                None: lambda: self.info(name, repo),
                "revision": lambda: self.info(name, repo),
                "tree": lambda: self.tree(repo, folder or ""),
                "paths-info": lambda: self.paths_info(repo),
                "auth-check": lambda: self.need_access(repo) or {},
                "preupload": self.preupload,
                "commit": lambda: self.commit(kind, name, repo),
            }
            if action not in actions:
                raise Refusal(404, "UnknownRoute")
            self.send(actions[action]())
        elif match := RESOLVE.fullmatch(path):
            kind, name, revision, file = match.groups()
            self.download(self.repo(kind or "model", name, revision), file)
        else:
            raise Refusal(404, "UnknownRoute")

    def need_login(self):
        if not self.logged_in:
            raise Refusal(401, "Unauthorized")

    def need_access(self, repo):
        if repo.gated and not self.logged_in:
            raise Refusal(401, "GatedRepo")

    def repo(self, kind, name, revision):
        repo = self.server.repos.get((kind, name))
        if repo is None or (repo.private and not self.logged_in):
            raise Refusal(404, "RepoNotFound")
        if revision not in (None, "main", repo.commit):
            raise Refusal(404, "RevisionNotFound")
        return repo

    def address(self, kind, name):
        return f"{self.server.url}/{'' if kind == 'model' else kind + 's/'}{name}"

    def create(self, request):
        self.need_login()
        kind = request.get("type") or "model"
        name = f"{request.get('organization') or USER}/{request['name']}"
        exists = (kind, name) in self.server.repos
        private = bool(request.get("private")) or request.get("visibility") == "private"
        self.server.repos.setdefault((kind, name), Repo(private=private))
        self.send({"url": self.address(kind, name)}, 409 if exists else 200)

    def info(self, name, repo):
        siblings = [
            {"rfilename": n, "size": len(data), "blobId": digest(data)}
            for n, data in repo.files.items()
        ]
        flags = {"private": repo.private, "gated": repo.gated and "auto"}
        return {"id": name, "sha": repo.commit, "siblings": siblings, **flags}

    def tree(self, repo, folder):
        prefix = folder and folder.rstrip("/") + "/"
        names = [name for name in repo.files if name.startswith(prefix)]
        if prefix and not names:
            raise Refusal(404, "EntryNotFound")
        folders = {name[: m.start()] for name in names for m in re.finditer("/", name)}
        entries = [repo.entry(name) for name in names] + [
            {"type": "directory", "path": name, "oid": digest(name.encode())}
            for name in sorted(folders)
            if name.startswith(prefix)
        ]
        recursive = self.query.get("recursive", [""])[0].lower() in ("true", "1")
        return [e for e in entries if recursive or "/" not in e["path"][len(prefix) :]]

    def paths_info(self, repo):
        self.query = {"recursive": ["true"]}
        paths = parse_qs(self.body.decode()).get("paths", [])
        return [entry for entry in self.tree(repo, "") if entry["path"] in paths]

    def download(self, repo, name):
        self.need_access(repo)
        if name not in repo.files:
            raise Refusal(404, "EntryNotFound")
        data = repo.files[name]
        headers = {"X-Repo-Commit": repo.commit, "ETag": f'"{digest(data)}"'}
        if self.command == "GET":
            self.server.downloads.append(name)
        if part := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            first, last = int(part[1]), min(int(part[2] or len(data)), len(data) - 1)
            headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
            self.send(data[first : last + 1], 206, headers)
        else:
            self.send(data, 200, headers)

    def preupload(self):
        self.need_login()
        plain = {"uploadMode": "regular", "shouldIgnore": False}
        return {"files": [{"path": f["path"], **plain} for f in json.loads(self.body)["files"]]}

    def commit(self, kind, name, repo):
        self.need_login()
        for line in map(json.loads, self.body.splitlines()):
            if line["key"] == "file":
                repo.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del repo.files[line["value"]["path"]]
        address = f"{self.address(kind, name)}/commit/{repo.commit}"
        return {"commitOid": repo.commit, "commitUrl": address}


@pytest.fixture
def hub(tmp_path_factory, monkeypatch):
    from huggingface_hub import constants, hf_api
    from huggingface_hub.utils import _cache_assets

    server = Hub(monkeypatch)
    home = tmp_path_factory.mktemp("hf_home")
    paths = {
        "HF_HOME": home,
        "HF_HUB_CACHE": home / "hub",
        "HF_ASSETS_CACHE": home / "assets",
        "HF_TOKEN_PATH": home / "token",
    }
    switches = {"HF_HUB_DISABLE_XET": True, "HF_HUB_OFFLINE": False}
    # The client reads its environment on import, so this process needs the constants set too.
    for name, path in paths.items():
        monkeypatch.setenv(name, str(path))
        monkeypatch.setattr(constants, name, str(path))
    for name, value in switches.items():
        monkeypatch.setenv(name, str(int(value)))
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr(_cache_assets, "HF_ASSETS_CACHE", constants.HF_ASSETS_CACHE)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("HF_TOKEN", raising=False)
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(hf_api.api, "endpoint", server.url)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.stop()
