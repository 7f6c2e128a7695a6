"""One real `serve` for all the nights, used through its pages."""

import html
import re
import urllib.parse
import urllib.request

import pytest

from support.app import App, until
from support.referee import Referee
from support.referee.script import Player
from support.repos import make_repo
from support.scenario import replies


class Dashboard:
    def __init__(self, app, server, api):
        self.app, self.url, self.api = app, server.url, api
        self.cookies = urllib.request.HTTPCookieProcessor()
        self.browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), self.cookies)
        self.browser.open(server.link).close()

    def get(self, path):
        with self.browser.open(self.url + path) as response:
            return html.unescape(response.read().decode())

    def post(self, path, **fields):
        """Gives the address that it leads to."""
        token = next(cookie.value for cookie in self.cookies.cookiejar if cookie.name.endswith("csrf"))
        body = urllib.parse.urlencode(fields).encode()
        with self.browser.open(urllib.request.Request(self.url + path, body, {"X-CSRFToken": token})) as response:
            return urllib.parse.urlsplit(response.url).path

    def add_project(self, folder, files):
        return self.post("/projects", source=make_repo(folder, files)).split("/")[2]

    def play(self, script):
        """What the model does in the next run. The list that it gives collects each tool's result."""
        results = []

        def recording():
            for step in script:
                results.append((yield step).result)

        self.api.player = Player(recording())
        return results

    def queue(self, project, text, **more):
        return self.post("/specs/new", project=project, text=text, **more)

    def morning(self, run, status):
        """The run's page, once it has ended as it should."""

        def ended():
            page = self.get(run)
            return 'class="card state ended"' in page and page

        page = until(ended, lambda: self.story(run), seconds=180)
        assert f'data-status="{status}"' in page, self.story(run)
        assert not self.api.refusals
        return page

    def story(self, run):
        return "".join(self.app.cli(command, run.rpartition("/")[2]).stdout for command in ("logs", "show"))

    def report(self, run):
        return self.app.json("show", run.rpartition("/")[2])

    def tap(self, page, action):
        """Submits the page's form that posts to an address with that ending."""
        path, form = re.search(rf'(?s)<form [^>]*hx-post="([^"]*{action})"(.*?)</form>', page).groups()
        self.post(path, **dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form)))


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    with Referee(replies()) as api:
        app = App(tmp_path_factory.mktemp("nights"), api.url)
        with app.serve() as server:
            yield Dashboard(app, server, api)
