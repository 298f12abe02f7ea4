"""A stand-in for GitHub and GitLab on loopback, for the real `gh` and `glab`, with a bare repository."""

import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from tests.support.programs import installed_program, system_program
from tests.support.repos import git

PROJECT = "acme/app"
TOKEN = "made-up-forge-token"


@dataclass
class PullRequest:
    number: int
    url: str
    head: str
    base: str
    title: str
    body: str
    draft: bool
    is_open: bool = True


class FakeForge:
    """Use it in a `with`. It is its programs' proxy too, so nothing that they ask for leaves loopback."""

    def __init__(self, scratch, program="gh"):
        self.program = program
        # gh speaks plain HTTP to this one name.
        self.host = "github.localhost" if program == "gh" else "gitlab.localhost"
        self.remote = Path(scratch, "remote.git")
        self.requests = []
        self.refused = set()
        """The GraphQL operations that fail."""
        self.before_answering = lambda: None
        """Called when a request has been created, and its program doesn't know yet."""
        self._scratch = Path(scratch)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.forge = self

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def serve(self, repo, env):
        """Makes this forge the `origin` of `repo`, with its branch pushed. Returns `env` with a login."""
        url = f"http://{self.host}/{PROJECT}.git"
        git(self._scratch, "init", "-q", "--bare", "-b", "main", self.remote)
        git(repo, "config", "remote.origin.url", url)
        git(repo, "config", "remote.origin.pushurl", self.remote)
        git(repo, "config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")
        git(repo, "push", "-q", "origin", "HEAD")
        return self.logged_in(env)

    def logged_in(self, env):
        programs, proxy = self._scratch / "forge-bin", f"http://127.0.0.1:{self._server.server_port}"
        programs.mkdir(exist_ok=True)
        real = (
            system_program("gh")
            if self.program == "gh"
            else installed_program("git-tools/bin/glab", "git-tools")
        )
        (programs / self.program).symlink_to(real)
        return {
            **env,
            **dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], proxy),
            "NO_PROXY": "127.0.0.1",
            "PATH": f"{programs}:{env['PATH']}",
            "GH_HOST": self.host,
            "GH_TOKEN": TOKEN,
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GITLAB_HOST": f"http://{self.host}",
            "GITLAB_TOKEN": TOKEN,
            "API_PROTOCOL": "http",
            "GLAB_CHECK_UPDATE": "false",
            "GLAB_SEND_TELEMETRY": "false",
        }

    def branches(self):
        return git(self.remote, "branch", "--format=%(refname:short)").splitlines()

    def create(self, head, base, title, body, draft):
        assert head.rpartition(":")[2] in self.branches(), f"{head} was not pushed"
        number, kind = len(self.requests) + 1, "pull" if self.program == "gh" else "-/merge_requests"
        url = f"http://{self.host}/{PROJECT}/{kind}/{number}"
        self.requests.append(request := PullRequest(number, url, head, base, title, body, draft))
        self.before_answering()
        return request


def _as_github(request):
    owner, _, branch = request.head.rpartition(":")
    return {
        "id": str(request.number),
        "number": request.number,
        "url": request.url,
        "state": "OPEN" if request.is_open else "CLOSED",
        "title": request.title,
        "body": request.body,
        "isDraft": request.draft,
        "baseRefName": request.base,
        "headRefName": branch,
        "isCrossRepository": bool(owner),
        "headRepositoryOwner": {"login": owner or "acme"},
    }


def _github(forge, query, variables):
    name, given = re.search(r"(?:query|mutation) (\w+)", query)[1], variables.get("input", {})
    if name in forge.refused:
        return {"errors": [{"message": f"{name} is refused"}]}
    found = [_as_github(request) for request in reversed(forge.requests)]
    repository = {"id": "R", "name": "app", "owner": {"login": "acme"}, "defaultBranchRef": {"name": "main"}}
    if name == "PullRequestCreate":
        made = forge.create(*(given[key] for key in ("headRefName", "baseRefName", "title", "body", "draft")))
        return {"data": {"createPullRequest": {"pullRequest": {"id": str(made.number), "url": made.url}}}}
    if "pullRequestId" in given:
        request = forge.requests[int(given["pullRequestId"]) - 1]
        request.body = given.get("body", request.body)
        request.draft = {"PullRequestReadyForReview": False, "ConvertPullRequestToDraft": True}.get(
            name, request.draft
        )
        return {"data": {}}
    if name == "PullRequestForBranch":
        found = [each for each in found if each["state"] in (variables.get("states") or [each["state"]])]
        repository["pullRequests"] = {
            "nodes": [r for r in found if r["headRefName"] == variables["headRefName"]]
        }
    elif name == "PullRequestByNumber":
        repository["pullRequest"] = next(r for r in found if r["number"] == variables["pr_number"])
    elif name != "RepositoryInfo":
        return {"data": {}}
    return {"data": {"repository": repository}}


def _as_gitlab(request):
    return {
        "id": request.number,
        "iid": request.number,
        "web_url": request.url,
        "state": "opened" if request.is_open else "closed",
        "title": "Draft: " * request.draft + request.title,
        "draft": request.draft,
        "source_branch": request.head,
        "source_project_id": 1,
        "target_project_id": 1,
    }


def _gitlab(forge, method, path, query, given):
    title = given.get("title", "")
    draft, title = title.startswith("Draft: "), title.removeprefix("Draft: ")
    if number := re.search(r"/merge_requests/(\d+)$", path):
        request = forge.requests[int(number[1]) - 1]
        request.body = given.get("description", request.body)
        if title:
            request.title, request.draft = title, draft
        return _as_gitlab(request)
    if path.endswith("/merge_requests") and method == "POST":
        return _as_gitlab(
            forge.create(given["source_branch"], given["target_branch"], title, given["description"], draft)
        )
    if path.endswith("/merge_requests"):
        return [_as_gitlab(r) for r in forge.requests if r.is_open and [r.head] == query["source_branch"]]
    return {
        "id": 1,
        "path_with_namespace": PROJECT,
        "http_url_to_repo": f"http://{forge.host}/{PROJECT}.git",
        "default_branch": "main",
        "merge_requests_enabled": True,
    }


class _Handler(BaseHTTPRequestHandler):
    def _answer(self):
        forge, address = self.server.forge, urlsplit(self.path)
        given = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if TOKEN not in str(self.headers):
            return self.send_error(401)
        if forge.program == "glab":
            answer = _gitlab(forge, self.command, unquote(address.path), parse_qs(address.query), given)
        elif number := re.fullmatch(rf"/repos/{PROJECT}/pulls/(\d+)", address.path):
            forge.requests[int(number[1]) - 1].body, answer = given["body"], {}
        else:
            answer = _github(forge, given["query"], given.get("variables") or {})
        data = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
        return None

    do_GET = do_POST = do_PUT = do_PATCH = _answer

    def log_message(self, *_):
        pass
