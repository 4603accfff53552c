import pytest
from playwright.sync_api import expect

from grader.gradebook.access import User, issue_token
from grader.gradebook.store import Gradebook
from tests.reports.samples import small_course
from tests.web.harness import CHROMIUM, ScriptedSite, chromium, enrol, sign_in
from tests.web.written import written_site


@pytest.fixture
def stopped_site(tmp_path):
    course = small_course(tmp_path)
    (tmp_path / "release").mkdir()
    (tmp_path / "release/means.zip").write_bytes(b"the release")
    return ScriptedSite(course, enrol(course, ["s1", "s2", "s3", "s4", "s5"]))


@pytest.fixture
def site(stopped_site):
    with stopped_site.running():
        yield stopped_site


@pytest.fixture
def essays(tmp_path):
    """A site whose homework has written answers. It has a second member of staff, `tb`."""
    site = written_site(tmp_path, [f"s{number}" for number in range(1, 9)])
    with Gradebook(site.course) as book:
        site.tokens["tb"] = issue_token(book, User("staff", "tb"))
    with site.running():
        yield site


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not on PATH")
    expect.set_options(timeout=30_000)
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_page(browser):
    """Signed-in pages. Each fails the test if its script breaks or it asks for anything outside the site."""
    pages, faults = [], []

    def opened(site, who, **options):
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith((site.address, "data:")) or faults.append(sent.url))
        sign_in(page, site, who)
        return page

    yield opened
    for page in pages:
        page.close()
    assert faults == []
