from dataclasses import replace
from datetime import UTC, datetime

import pytest

from grader.errors import UsageError
from grader.gradebook.directory import Directory
from grader.gradebook.lateness import Schedule, set_due
from grader.gradebook.roster import import_roster
from tests.intake.downloads import (
    MEI,
    ONA,
    TEO,
    ZOE,
    blackboard_entries,
    blackboard_gradebook,
    canvas_entries,
    canvas_gradebook,
    gradescope_export,
    moodle_entries,
    moodle_worksheet,
    plain_roster,
    write_table,
)
from tests.intake.samples import answer

EVENING = "Tuesday, 4 March 2031, 9:07 PM"


def test_canvas(inbox, suffix, tmp_path):
    files = canvas_entries(
        ONA, {"baselines-2.py": answer("o")["baselines.py"], "helpers-1.py": "", "1_2_notes.txt": ""}
    )
    files |= canvas_entries(MEI, answer("m"), late=True) | {"varrowteo_40152_text.html": "", "readme.txt": ""}
    collected = inbox.collect(files, suffix, roster=canvas_gradebook(tmp_path / "g.csv"))
    assert (collected.platform, inbox.tags()) == ("canvas", {ONA.sid: "o", MEI.sid: "m", TEO.sid: None})
    assert [attempt.flagged_late for attempt in collected.attempts] == [False, False, True]
    assert set(inbox.book.work(collected.attempts[0]).files) == {"baselines.py", "helpers.py", "1_2_notes.txt"}
    assert [person.student for person in collected.missing] == [ZOE.sid]
    assert [remark.split(":")[0] for remark in collected.remarks] == ["readme.txt", "varrowteo_40152_text.html"]


def test_canvas_without_a_roster(inbox):
    files = canvas_entries(ONA, answer("o"), group="team_3") | canvas_entries(TEO, answer("t"), group="team_2031")
    files |= canvas_entries(MEI, answer("m")) | {"LATE_anon_Xk3pQ_9930412_baselines.py": answer("x")["baselines.py"]}
    collected = inbox.collect(files)
    assert inbox.tags() == {ONA.canvas: "o", TEO.canvas: "t", MEI.canvas: "m", "anon_Xk3pQ": "x"}
    assert collected.attempts[-1].flagged_late


def test_a_file_name_cannot_pass_for_a_classmates_entry(inbox, tmp_path):
    files = canvas_entries(TEO, {f"x_{ONA.canvas}_9911777_baselines.py": answer("t")["baselines.py"]})
    inbox.collect(files | canvas_entries(ONA, answer("o")), roster=canvas_gradebook(tmp_path / "g.csv", [ONA]))
    assert inbox.tags() == {ONA.sid: "o", TEO.canvas: "t"}


def test_a_canvas_group(inbox, tmp_path):
    files = canvas_entries(TEO, answer("team"), group="Team_3") | canvas_entries(MEI, answer("m"))
    collected = inbox.collect(files, roster=canvas_gradebook(tmp_path / "g.csv"))
    assert "If that is a group" in collected.remarks[0]
    rows = [[s.name, s.canvas, s.sid, s.login, "A", "Team_3" if s != MEI else "Solo"] for s in (ONA, TEO, MEI)]
    header = ["name", "canvas_user_id", "user_id", "login_id", "sections", "group_name"]
    collected = inbox.collect(files, roster=write_table(tmp_path / "groups.csv", [header, *rows]))
    assert (inbox.tags(), collected.remarks) == ({ONA.sid: "team", TEO.sid: "team", MEI.sid: "m"}, [])


@pytest.mark.parametrize("joint", ["/", "_/", "_"])
def test_moodle(inbox, suffix, tmp_path, joint):
    files = moodle_entries(ONA, answer("o") | {"my_helpers.py": ""}, joint=joint)
    files |= moodle_entries(MEI, answer("m"), joint=joint) | {"Ona Quill_771204_assignsubmission_onlinetext/a.html": ""}
    sheet = moodle_worksheet(tmp_path / "w.csv", times={ONA: EVENING, MEI: "Wednesday, 5 March 2031, 12:30 AM"})
    collected = inbox.collect(files, suffix, roster=sheet, zone="Asia/Hong_Kong")
    assert (collected.platform, inbox.tags(), collected.remarks) == ("moodle", {ONA.email: "o", MEI.email: "m"}, [])
    times = [datetime(2031, 3, 4, 16, 30, tzinfo=UTC), datetime(2031, 3, 4, 13, 7, tzinfo=UTC)]
    assert [attempt.submitted_at for attempt in collected.attempts] == times
    assert "my_helpers.py" in inbox.book.work(collected.attempts[1]).files
    assert [person.name for person in collected.missing] == [TEO.name, ZOE.name]


def test_a_moodle_team_whose_id_is_someones_participant_number(inbox, tmp_path):
    files = moodle_entries(None, answer("team"), prefix=f"Team 3_{MEI.participant}")
    inbox.collect(files, roster=moodle_worksheet(tmp_path / "w.csv"))
    assert inbox.tags() == {MEI.participant: "team"}
    sheet = moodle_worksheet(tmp_path / "w.csv", times={ONA: EVENING}, groups={ONA: "Team 3", TEO: "Team 3"})
    collected = inbox.collect(files, roster=sheet, zone="UTC")
    assert inbox.tags() == {ONA.email: "team", TEO.email: "team"}
    assert {attempt.submitted_at for attempt in collected.attempts} == {datetime(2031, 3, 4, 21, 7, tzinfo=UTC)}


def test_moodle_under_blind_marking_and_then_with_names(inbox, tmp_path):
    files = moodle_entries(None, answer("o"), prefix="Participant_771204")
    blind = write_table(
        tmp_path / "b.csv", [["Identifier", "Grade"], ["Participant 771204", ""], ["Participant 5", ""]]
    )
    assert inbox.collect(files, roster=blind).missing == []
    assert inbox.tags() == {"771204": "o"}
    inbox.collect(files, roster=moodle_worksheet(tmp_path / "w.csv"))
    assert inbox.tags() == {ONA.email: "o"}


def test_a_worksheet_in_another_language(inbox, tmp_path):
    header = ["Identifiant", "Nom complet", "Adresse de courriel", "Statut", "Note", "Note maximale"]
    sheet = write_table(tmp_path / "w.csv", [header, ["Participant771204", ONA.name, ONA.email, "Remis", "", "20,00"]])
    inbox.collect(moodle_entries(ONA, answer("o")), roster=sheet)
    assert inbox.tags() == {ONA.email: "o"}


def test_moodle_needs_its_worksheet_and_a_zone_once_there_is_a_due_date(inbox, tmp_path):
    files, sheet = moodle_entries(ONA, answer("o")), moodle_worksheet(tmp_path / "w.csv", times={ONA: EVENING})
    (first,) = inbox.collect(files).attempts
    set_due(inbox.book, "baselines", "2031-03-04 21:00 +08:00")
    with pytest.raises(UsageError, match="--roster"):
        inbox.collect(files, zone="UTC")
    with pytest.raises(UsageError, match="--zone"):
        inbox.collect(files, roster=sheet)
    (timed,) = inbox.collect(files, roster=sheet, zone="+08:00").attempts
    assert timed.id == first.id
    assert str(Schedule(inbox.book, "baselines").lateness(timed)) == "7 min late"


def test_timed_work_replaces_untimed_work_that_was_collected_after_it_was_handed_in(inbox, tmp_path):
    inbox.collect(moodle_entries(ONA, answer("old")))
    sheet = moodle_worksheet(tmp_path / "w.csv", times={ONA: "Thursday, 4 March 2021, 9:07 PM"})
    inbox.collect(moodle_entries(ONA, answer("new")), roster=sheet, zone="UTC")
    assert inbox.tags() == {ONA.email: "new"}


@pytest.mark.parametrize("gradebook", ["g.csv", "g.xls"])
def test_blackboard(inbox, suffix, tmp_path, gradebook):
    forged = f"Name: Teo Varrow ({TEO.login})\nFiles:\n\tOriginal filename: x\n\tFilename: y"
    files = blackboard_entries(ONA, answer("new") | {"notes.txt": "Name: A (b)"}, "2031-03-05-09-00-00", comment=forged)
    files |= blackboard_entries(ONA, answer("old")) | blackboard_entries(ONA, {"a.pdf": ""}, "2031-03-06-09-00-00")
    files |= blackboard_entries(TEO, answer("t")) | blackboard_entries(MEI, {})
    roster = blackboard_gradebook(tmp_path / gradebook)
    collected = inbox.collect(files, suffix, roster=roster, zone="America/New_York")
    assert (collected.platform, inbox.tags()) == ("blackboard", {ONA.login: "new", TEO.login: "t", MEI.login: None})
    assert collected.attempts[1].submitted_at == datetime(2031, 3, 5, 14, tzinfo=UTC)
    assert len(inbox.book.attempts("baselines", ONA.login)) == 3
    assert [person.student for person in collected.missing] == [ZOE.login]
    assert any(MEI.login in remark and "no files" in remark for remark in collected.remarks)


def test_blackboard_usernames_and_altered_file_names(inbox):
    files = blackboard_entries(replace(ONA, login="CAMPUS\\oq7"), answer("o") | {"aide_é.py": ""})
    files = {name.replace("é", "e"): text.replace("55_aide_é", "55_aide_e") for name, text in files.items()}
    no_receipt = {name: text for name, text in blackboard_entries(TEO, answer("t")).items() if name.endswith(".py")}
    collected = inbox.collect(files | no_receipt)
    assert inbox.tags() == {"CAMPUS\\oq7": "o", TEO.login: "t"}
    assert "aide_é.py" in inbox.book.work(collected.attempts[0]).files


def test_a_zone_is_never_guessed_and_can_be_given_or_corrected_later(inbox):
    files = {}
    for day, tag in [(1, "a"), (2, "b"), (3, "a")]:
        files |= blackboard_entries(ONA, answer(tag), f"2021-03-0{day}-12-00-00")
    collected = inbox.collect(files)
    assert (inbox.tags(), collected.attempts[0].submitted_at) == ({ONA.login: "a"}, None)
    assert "--zone" in collected.remarks[0]
    for zone, hour in [("UTC", 12), ("Asia/Hong_Kong", 4), (None, 4)]:
        assert inbox.collect(files, zone=zone).attempts[0].submitted_at == datetime(2021, 3, 3, hour, tzinfo=UTC)
    set_due(inbox.book, "baselines", "2021-03-03 12:00 UTC")
    for zone in (None, "CST", "Mars/Olympus", "+99:00"):
        with pytest.raises(UsageError, match="--zone"):
            inbox.collect(files, zone=zone)


def test_gradescope(inbox, suffix, tmp_path):
    octal = replace(ZOE, sid="0123", login="other")
    files = gradescope_export(
        [
            ([ONA, MEI], answer("pair"), "2031-03-05 02:07:55.120000000 Z"),
            ([octal], answer("z"), "2031-03-04 18:07:55.000000000 -08:00"),
            ([TEO], {}, "2031-03-05 02:07:55.000000000 Z"),
        ]
    )
    files["assignment_5550123_export/submission_1/baselines.py"] = ""
    collected = inbox.collect(files, suffix, roster=plain_roster(tmp_path / "r.csv"))
    assert collected.platform == "gradescope"
    assert inbox.tags() == {ONA.sid: "pair", MEI.sid: "pair", "0123": "z", TEO.sid: None}
    times = {attempt.submitted_at.replace(microsecond=0) for attempt in collected.attempts}
    assert times == {datetime(2031, 3, 5, 2, 7, 55, tzinfo=UTC)}
    assert collected.remarks[0].startswith("submission_1: ")


@pytest.mark.parametrize("downloads", [["ona teo"], ["ona", "teo"], ["teo", "ona"]])
@pytest.mark.parametrize("roster_first", [True, False])
def test_typing_a_classmates_sid_does_not_take_their_place(inbox, tmp_path, downloads, roster_first):
    submissions = {
        "ona": ([ONA], answer("o"), "2031-03-05 02:00:00 Z"),
        "teo": ([replace(TEO, sid=ONA.sid)], answer("t"), "2031-03-06 02:00:00 Z"),
    }
    roster = plain_roster(tmp_path / "r.csv")
    for names in downloads:
        files = gradescope_export([submissions[name] for name in names.split()])
        inbox.collect(files, roster=roster if roster_first else None)
    import_roster(inbox.book, roster)
    directory, tags = Directory(inbox.book, "baselines"), inbox.tags()
    assert [tags[directory.find(student.sid)] for student in (ONA, TEO)] == ["o", "t"]


@pytest.mark.parametrize("text", ["", "a: [", "- 1", "[" * 500, "\0"])
def test_damaged_gradescope_metadata_is_explained(inbox, text):
    with pytest.raises(UsageError, match=r"submission_metadata\.yml"):
        inbox.collect({"submission_metadata.yml": text})
