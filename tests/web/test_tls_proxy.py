"""The site behind a real nginx with TLS on loopback, set up as the docs say."""

import re
import shutil
import socket
import ssl
import subprocess
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.web.harness import press, until, upload
from tests.web.written import points, work

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
pytestmark = pytest.mark.skipif(not (NGINX and shutil.which("openssl")), reason="nginx or openssl is not installed")


@pytest.fixture
def proxied(essays, tmp_path):
    names = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", tmp_path / "key.pem", "-out", tmp_path / "fullchain.pem"]
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names, *files], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = re.search(r"```nginx\n(.*?)```", (Path(__file__).parents[2] / "docs/site.md").read_text(), re.S)[1]
    for old, new in (
        ("443", f"127.0.0.1:{port}"),
        ("/etc/ssl/grader", tmp_path),
        ("http://127.0.0.1:8000", essays.address),
    ):
        assert old in server
        server = server.replace(old, str(new), 1 if old == "443" else -1)
    scratch = "".join(f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {scratch} {server} }}"
    )
    with subprocess.Popen([NGINX, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        try:
            until(lambda: nginx.poll() is not None or is_listening(port))
            assert nginx.poll() is None
            essays.address = f"https://127.0.0.1:{port}"
            yield essays
        finally:
            nginx.terminate()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_handing_in_and_marking_work_through_the_proxy(proxied, open_page, tmp_path):
    student = open_page(proxied, "s1", ignore_https_errors=True)
    assert [(cookie["secure"], cookie["httpOnly"]) for cookie in student.context.cookies()] == [(True, True)]
    press(student, "Means")
    assert f"{proxied.address}/assignments/means/upload" in student.locator("pre").text_content()
    proxied.may_grade.clear()
    # This is above the megabyte that nginx allows unless it is told otherwise.
    upload(student, work("It is convex.") + b" " * 3_000_000, "means.ipynb")
    expect(student.get_by_role("status")).to_contain_text("Your work is stored")
    proxied.may_grade.set()
    expect(student.get_by_text("Every check passed")).to_be_visible()

    (staff := open_page(proxied, "ta", ignore_https_errors=True)).goto(f"{proxied.address}/staff/means/answer?part=why")
    staff.keyboard.press("1")
    staff.keyboard.press("Enter")
    expect(staff.locator("main")).to_contain_text("Gave 5 of 5")
    assert points(proxied) == {"s1": 5} and staff.url.startswith(proxied.address)

    trusted = ssl.create_default_context(cafile=tmp_path / "fullchain.pem")
    with httpx.Client(
        verify=trusted, trust_env=False, headers={"authorization": f"Bearer {proxied.tokens['s2']}"}
    ) as curl:
        files = {"file": ("means.ipynb", work("By the derivative."))}
        receipt = curl.post(f"{proxied.address}/assignments/means/upload", files=files).json()
        assert receipt["feedback"].startswith(proxied.address)
        assert curl.get(f"{receipt['feedback']}?wait").json()["score"] == 4
