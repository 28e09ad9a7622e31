"""As much of the Hub's HTTP interface as its client needs, in memory, on the loopback address."""

import base64
import hashlib
import json
import math
import re
import threading
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "hf_let_me_in"
LARGE_SUFFIXES = (".safetensors", ".faiss", ".parquet", ".arrow")


@cache
def digest(content):
    return hashlib.sha1(content).hexdigest()


class Refusal(Exception):
    pass


@dataclass
class Repository:
    private: bool
    commits: dict = field(default_factory=lambda: {"0" * 40: {}})
    branches: dict = field(default_factory=lambda: {"main": "0" * 40})

    def commit_of(self, revision):
        if (commit := self.branches.get(revision, revision)) not in self.commits:
            raise Refusal(404, "RevisionNotFound")
        return commit

    def files(self, revision="main"):
        return self.commits[self.commit_of(revision)]


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self):
        self.repositories, self.large_files = {}, {}  # A dataset's name starts with "datasets/".
        self.failing, self.failures_left = None, math.inf  # Requests whose path holds this are answered with an error.
        self.failure = (400, "Broken")  # Its status, its code and any message. With None, the Hub hangs up.
        self.requests, self.offered = [], []  # The second has the path of each file that a client meant to commit.
        digest.cache_clear()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, status, self.extra = urlsplit(self.path).path, 200, {}
        self.server.requests.append((self.command, path))
        try:
            if self.server.failing and self.server.failing in path and self.server.failures_left:
                self.server.failures_left -= 1
                if self.server.failure is None:
                    return
                raise Refusal(*self.server.failure)
            if self.command == "POST" and not self.is_owner:
                raise Refusal(401, "Unauthorized")
            result = self.route(path)
        except Refusal as refusal:
            status, code, message = *refusal.args[:2], refusal.args[-1]
            result = {"error": message} | self.extra
            self.extra |= {"X-Error-Code": code, "X-Error-Message": message}
        content = result if isinstance(result, bytes) else json.dumps(result).encode()
        self.send_response(status)
        for name, value in (self.extra | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    @property
    def is_owner(self):
        return self.headers.get("Authorization") == f"Bearer {TOKEN}"

    def repository(self, name):
        found = self.server.repositories.get(name)
        if found is None or (found.private and not self.is_owner):
            raise Refusal(404, "RepoNotFound")
        return found

    def route(self, path):
        if path == "/api/repos/create":
            return self.create(json.loads(self.body))
        if path == "/api/whoami-v2":
            if not self.is_owner:
                raise Refusal(401, "Unauthorized")
            return {"name": "user"}
        if path == "/api/validate-yaml":
            return {}
        if path.endswith("/info/lfs/objects/batch"):
            return {"objects": [self.offer(entry) for entry in json.loads(self.body)["objects"]]}
        if path.startswith("/large/"):
            self.server.large_files[path.removeprefix("/large/")] = self.body
            return {}
        if match := re.fullmatch(r"/api/(?:models/|(datasets/))([^/]+/[^/]+)(?:/([\w-]+)/([^/]+)(?:/(.*))?)?", path):
            name = (match[1] or "") + match[2]
            return self.api(name, match[3] or "revision", unquote(match[4] or "main"), unquote(match[5] or ""))
        if match := re.fullmatch(r"/(.+?)/resolve/([^/]+)/(.+)", path):
            return self.resolve(self.repository(match[1]), unquote(match[2]), unquote(match[3]))
        raise Refusal(404, "RepoNotFound")

    def create(self, wish):
        name = (
            "datasets/" if wish.get("type") == "dataset" else ""
        ) + f"{wish['organization'] or 'user'}/{wish['name']}"
        self.extra = {"url": f"{self.server.url}/{name}"}
        if name in self.server.repositories:
            raise Refusal(409, "Exists")
        self.server.repositories[name] = Repository(bool(wish.get("private") or wish.get("visibility") == "private"))
        return self.extra

    def offer(self, entry):
        upload = {"actions": {"upload": {"href": f"{self.server.url}/large/{entry['oid']}"}}}
        return entry if entry["oid"] in self.server.large_files else entry | upload

    def api(self, name, action, revision, folder):
        repository = self.repository(name)
        if action == "branch":
            repository.branches.setdefault(revision, repository.branches["main"])
            return {}
        files = repository.files(revision)
        if action == "preupload":
            paths = [entry["path"] for entry in json.loads(self.body)["files"]]
            self.server.offered += paths
            modes = ["lfs" if path.endswith(LARGE_SUFFIXES) else "regular" for path in paths]
            return {
                "files": [
                    {"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in zip(paths, modes, strict=True)
                ]
            }
        if action == "commit":
            return self.commit(name, revision)
        entries = [
            {"type": "file", "path": path, "size": len(content), "oid": digest(content)}
            for path, content in files.items()
        ]
        if action == "paths-info":
            return [entry for entry in entries if entry["path"] in unquote(self.body.decode())]
        if action == "tree":
            return self.tree(entries, folder)
        return {
            "id": name.removeprefix("datasets/"),
            "sha": repository.commit_of(revision),
            "private": repository.private,
            "siblings": [{"rfilename": path} for path in files],
        }

    def tree(self, entries, folder):
        prefix = f"{folder}/" if folder else ""
        inside = [entry for entry in entries if entry["path"].startswith(prefix)]
        if folder and not inside:
            raise Refusal(404, "EntryNotFound")
        deeper = [entry for entry in inside if "/" in entry["path"].removeprefix(prefix)]
        folders = {prefix + entry["path"].removeprefix(prefix).split("/")[0] for entry in deeper}
        listed = inside if "recursive=true" in self.path.lower() else [entry for entry in inside if entry not in deeper]
        return listed + [{"type": "directory", "path": path, "oid": "0" * 40} for path in sorted(folders)]

    def commit(self, name, branch):
        repository = self.repository(name)
        files = dict(repository.files(branch))
        for line in map(json.loads, self.body.splitlines()):
            value = line["value"]
            if line["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                files[value["path"]] = self.server.large_files[value["oid"]]
            elif line["key"] == "deletedFile":
                del files[value["path"]]
        commit = hashlib.sha1(f"{name} {len(repository.commits)}".encode() + self.body).hexdigest()
        repository.commits[commit], repository.branches[branch] = files, commit
        return {"commitUrl": f"{self.server.url}/{name}/commit/{commit}", "commitOid": commit}

    def resolve(self, repository, revision, path):
        self.extra = {"X-Repo-Commit": repository.commit_of(revision)}
        if (content := repository.files(revision).get(path)) is None:
            raise Refusal(404, "EntryNotFound")
        self.extra["ETag"] = f'"{digest(content)}"'
        return content
