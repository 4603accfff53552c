from grader.gradebook.marks import class_marks
from grader.gradebook.receiving import set_withdrawn
from grader.gradebook.store import Gradebook
from grader.reports.feedback import write_pages


def test_a_file_for_another_assignment_is_refused(site):
    (other := site.course.root / "assignments/trees").mkdir()
    (other / "assignment.toml").write_text('title = "Trees"\n[subjects.Stump]\n')
    refused = site.upload("s1", "class Stump: ...")
    assert refused.status_code == 422 and "another assignment, trees" in refused.text


def test_pages_on_disk_follow_staff_actions(site):
    site.hand_in("s1", "quiz=1.5")
    with Gradebook(site.course) as book:
        folder = write_pages(site.course.assignment("means"), "quiz", class_marks(book, "means", "quiz", "s1"))
    staff = site.browser("ta")
    staff.post("/staff/means/override?id=s1", data={"form_key": staff.form_key, "total": "1", "reason": "on appeal"})
    assert "on appeal" in (folder / "s1.html").read_text()


def test_a_student_whose_attempt_was_withdrawn_can_look_at_it_and_send_it_again(site):
    path = site.hand_in("s1", "quiz=1.5")
    with Gradebook(site.course) as book:
        set_withdrawn(book, book.attempts("means", "s1"), True)
    assert "Withdrawn by staff" in site.browser("s1").get(path).text
    assert site.browser("s1").get("/assignments/means").status_code == 200
    assert site.browser("ta").get("/staff/means/student?id=s1").status_code == 200
    again = site.upload("s1", "quiz=1.5").json()
    assert (again["attempt"], again["counts"]) == (2, True)
