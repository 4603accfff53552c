"""The student's and the instructor's paths, in Chromium."""

from playwright.sync_api import expect

from tests.web.harness import press, upload

PHONE = {"width": 360, "height": 740}


def test_a_student_uploads_watches_chooses_and_is_ranked(site, open_page):
    page = open_page(site, "s1", viewport=PHONE)
    press(page, "Means")
    site.may_grade.clear()
    upload(page, "quiz=1.2")
    expect(page.get_by_role("status")).to_contain_text("Your work is stored")
    site.may_grade.set()
    expect(page.get_by_text("Every check passed")).to_be_visible()

    press(page, "Your work")
    upload(page, "quiz=0.1 leak=failed")
    expect(page.get_by_text("It leaks.")).to_be_visible()
    press(page, "Leaderboard")
    expect(page.get_by_text("You are not ranked")).to_be_visible()
    press(page, "Your work")
    press(page, "Choose attempt 1")
    expect(page.locator(".mine")).to_contain_text("Attempt 1")
    press(page, "Leaderboard")
    expect(page.locator(".mine")).to_contain_text("1.2")
    press(page, "Sign out")
    expect(page.get_by_label("Your personal token")).to_be_visible()


def test_uploading_needs_no_script(site, open_page):
    page = open_page(site, "s1", java_script_enabled=False)
    page.goto(f"{site.address}/assignments/means")
    site.may_grade.clear()
    upload(page, "quiz=1.2")
    expect(page.get_by_role("status")).to_be_visible()
    site.may_grade.set()
    expect(page.get_by_text("Every check passed")).to_be_visible(timeout=30_000)


def test_the_browser_stops_an_oversized_file(site, open_page, tmp_path):
    with (file := tmp_path / "means.zip").open("wb") as sparse:
        sparse.truncate(51_000_000)
    page = open_page(site, "s1")
    page.goto(f"{site.address}/assignments/means")
    page.locator("input[type=file]").set_input_files(file)
    assert "over the limit of 50 MB" in page.locator("input[type=file]").evaluate("input => input.validationMessage")


def test_an_instructor_reviews_decides_closes_and_exports(site, open_page):
    site.hand_in("s1", "quiz=1.0 test=1.4")
    site.hand_in("s2", "quiz=1.1 test=1.1")
    site.hand_in("s3", "leak=failed  # <script>alert(1)</script>")
    page = open_page(site, "ta")
    for label in ("Means", "Manage"):
        press(page, label)
    page.get_by_label("Due date").fill("2001-03-04 23:59 Asia/Hong_Kong")
    press(page, "Save")
    press(page, "Report")
    page.get_by_text("Who", exact=True).click()
    page.get_by_role("link", name="s3").click()
    expect(page.get_by_label("Code")).to_contain_text("<script>alert(1)</script>")
    page.get_by_label("New due date").fill("2999-01-01 00:00 UTC")
    press(page, "Extend")
    page.get_by_label("Total", exact=True).fill("3.5")
    page.get_by_label("Reason, which").fill("Appeal upheld")
    press(page, "Override")
    expect(page.locator(".score")).to_have_text("3.5 / 4")

    press(page, "Manage")
    expect(page.get_by_text("A student with an extension can upload")).to_be_visible()
    page.get_by_label("to confirm").fill("means")
    press(page, "Close the assignment")
    site.settle()
    press(page, "Leaderboard")
    expect(page.locator("tbody tr").first.locator("td")).to_have_text(["1", "1.100", "1.100", "2", "+1"])

    press(page, "Manage")
    page.get_by_label("Platform").select_option("Blackboard")
    gradebook = b'"Username","Means [Total Pts: 4 Score] |77"\r\n"s3",""\r\n'
    page.locator("input[type=file]").set_input_files({"name": "gc.csv", "mimeType": "text/csv", "buffer": gradebook})
    page.locator("input[type=file]").focus()  # Choosing a file by hand leaves the focus there.
    press(page, "Fill in")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert "3.50" in download.value.path().read_text()


def test_no_page_is_wider_than_a_phone(site, open_page):
    attempt = site.hand_in("s1", f"quiz=1.2 test=1.3 # {'long_' * 80}")
    student = ["/", "/assignments/means", attempt, "/assignments/means/leaderboard", "/missing"]
    staff = ["/staff", *(f"/staff/means{page}" for page in ("", "/student?id=s1", "/report", "/manage"))]
    visits = [(open_page(site, who, viewport=PHONE), paths) for who, paths in (("s1", student), ("ta", staff))]
    for _ in ("open", "closed"):
        for page, paths in visits:
            for path in paths:
                page.goto(site.address + path)
                assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path
        site.close()


def test_one_students_endless_loops_leave_a_worker_for_a_classmate(stopped_site, open_page):
    with stopped_site.running(workers=2) as site:
        looping, classmate = open_page(site, "s1"), open_page(site, "s2")
        for page, source in ((looping, "loop=1"), (looping, "loop=2"), (classmate, "quiz=1.2")):
            page.goto(f"{site.address}/assignments/means")
            with page.expect_navigation():
                upload(page, source)
        expect(classmate.get_by_text("Every check passed")).to_be_visible()
        looping.reload()
        expect(looping.get_by_role("status")).to_contain_text("Next in the queue")
        assert site.graded == [("s2", "quiz")]
