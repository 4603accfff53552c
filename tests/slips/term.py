"""A state machine that plays a term through the commands and the site, beside a simple model of it.

Grading itself is scripted, so that a history takes a moment. For many histories: python -m tests.slips.term 2000 SEED
"""

import copy
import sys
import tempfile
from pathlib import Path

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from grader.errors import UsageError
from grader.gradebook.access import User, issue_token
from grader.gradebook.store import Gradebook
from grader.gradebook.uploads import ungraded
from grader.workflows.sealing import replace_data
from tests.slips.term_course import Template, TermCourse, saved_roster, scripted_commands
from tests.slips.term_model import STUDENTS, TEAM, score

students, qualities = st.sampled_from(STUDENTS), st.integers(0, 2)
# The SQL statement at which the process is killed, before the same thing is done again.
kills = st.none() | st.none() | st.integers(1, 150)


class Term(TermCourse, RuleBasedStateMachine):
    def source(self, quality):
        return f"def Model():\n    return {quality}\n"

    @rule(student=students, quality=qualities, kill=kills)
    def upload(self, student, quality, kill):
        model, source, when = self.model, self.source(quality), next(self.clock)
        if student not in model.roster:
            return
        reply = self.after_kill(
            kill, lambda: self.request(student, "POST", "/assignments/hw/upload", files={"file": ("hw.py", source)})
        )

        def has_uploaded(who):
            return any(one[1:] == (source, True) for one in model.work[who])

        if has_uploaded(student) and model.counting(student) == source:
            assert reply.status_code == 200
            return
        assert reply.is_success == model.is_open_to(student), reply.text
        members = TEAM if model.has_teams and student in TEAM else [student]
        for member in filter(model.is_open_to, members) if reply.is_success else ():
            if has_uploaded(member):
                model.resent[member] = source
            else:
                model.add(member, when, source, True)

    @rule(
        entries=st.dictionaries(students, qualities, min_size=1),
        copies=st.sets(students),
        final=st.booleans(),
        kill=kills,
    )
    def grade_a_new_download(self, entries, copies, final, kill):
        """It holds new work, and copies of what was uploaded."""
        model, when = self.model, next(self.clock)
        sources = {student: f"{self.source(quality)}# {when}\n" for student, quality in entries.items()}
        uploads = {who: next((one[1] for one in model.work[who] if one[2]), None) for who in sorted(copies)}
        for student, source in (uploads | sources).items():
            if source:
                (path := self.folder / f"inbox{when}" / student).mkdir(parents=True)
                (path / "hw.py").write_text(source)
        self.grade(self.folder / f"inbox{when}", final, kill)
        model.downloads.append(self.folder / f"inbox{when}")
        for student, source in sources.items():
            model.add(student, when, source, False)

    @precondition(lambda self: self.model.downloads)
    @rule(which=st.integers(0, 9), final=st.booleans(), kill=kills)
    def grade_an_old_download_again(self, which, final, kill):
        self.grade(self.model.downloads[which % len(self.model.downloads)], final, kill)

    def grade(self, path, final, kill):
        try:
            said = self.command("grade", "hw", path, *["--final"] * final, kill=kill)
        except UsageError as error:
            assert self.model.is_broken, error
            return
        if final and self.model.state == "open" and "hw is closed" in said:
            self.model.state = "closed"

    @rule(apply=st.booleans(), kill=kills)
    def regrade(self, apply, kill):
        before, final = self.shown, ["--final"] * (self.model.state != "open")
        try:
            self.command("regrade", "hw", *final, *["--apply"] * apply, kill=kill)
        except UsageError as error:
            assert self.model.is_broken or "has no marks" in str(error)
        assert apply or self.agreed_marks() == before

    @rule()
    def edit_the_checks(self):
        Path("solutions/hw/test_hidden.py").write_text(f"# {next(self.clock) % 3}")
        self.model.is_broken = False

    @rule()
    def break_the_checks(self):
        Path("solutions/hw/test_hidden.py").write_text("# broken")
        self.model.is_broken = True

    @rule(which=st.integers(0, 1))
    def seal_new_data(self, which):
        replace_data(self.course.assignment("hw"), self.datasets[which], lambda _: None)

    @rule(kill=kills)
    def enrol_a_latecomer(self, kill):
        self.command("roster", saved_roster(self.folder, STUDENTS), kill=kill)
        self.model.roster = STUDENTS
        with Gradebook(self.course) as book:
            self.model.tokens["s4"] = issue_token(book, User("student", "s4"))

    @rule(kill=kills)
    def form_a_team(self, kill):
        (path := self.folder / "teams.csv").write_text("id,group\ns1,Owls\ns2,Owls\n")
        self.command("roster", path, "--assignment", "hw", kill=kill)
        if not self.model.has_teams:
            self.model.has_teams, own = True, copy.deepcopy(self.model.work)
            for member, other in (TEAM, TEAM[::-1]):
                for one in (one for one in own[other] if one[2]):
                    self.model.add(member, *one)

    @rule(student=st.sampled_from(STUDENTS[:3]))
    def extend_or_take_it_back(self, student):
        self.run("extend", "hw", student, "--remove" if student in self.model.extended else "2999-01-01 00:00 UTC")
        self.model.extended ^= {student}

    @rule(student=st.sampled_from(STUDENTS[:3]), total=st.integers(0, 20))
    def override(self, student, total):
        self.run("override", "hw", student, total, "--reason", "An appeal")
        self.model.overrides[student] = total

    @rule(state=st.sampled_from(["open", "closed", "final"]), on_site=st.booleans(), kill=kills)
    def change_the_state(self, state, on_site, kill):
        if not on_site:
            try:
                self.command("state", "hw", state, kill=kill)
            except UsageError as error:
                assert self.model.is_broken, error
                return
        elif self.model.state != "open":
            self.after_kill(kill, lambda: self.request("ta", "POST", "/staff/hw/state", data={"state": state}))
        elif state != "open":
            form = {"confirm": "hw", "withhold": "yes" * (state == "closed")}
            self.after_kill(kill, lambda: self.request("ta", "POST", "/staff/hw/close", data=form))
        self.model.state = state

    @rule()
    def let_the_site_catch_up(self):
        with Gradebook(self.course) as book:
            self.queue.add(ungraded(book, "hw", after_errors=True))

    @rule()
    def back_up(self):
        self.run("backup", path := self.folder / f"backup{next(self.clock)}.zip")
        self.backups.append((path, copy.deepcopy(self.model), self.shown))

    @precondition(lambda self: self.backups)
    @rule()
    def restore(self):
        path, self.model, marks = self.backups.pop()
        self.run("restore", path, root := self.folder / f"restored{next(self.clock)}")
        self.enter(root)
        assert self.agreed_marks() == marks

    @invariant()
    def the_course_is_as_the_model_says(self):
        model = self.model
        self.nothing_acknowledged_is_lost()
        self.shown = shown = self.agreed_marks()
        assert shown["split"] == ("quiz" if model.state == "open" else "test")
        assert f'<span class="tag">{model.state}</span>' in self.request("ta", "GET", "/staff/hw/manage").text
        for student in STUDENTS:
            # One set of versions and the work alone give each score, so identical work has one mark.
            if (found := shown["scores"].get(student)) is not None:
                assert found == score(model.counting(student), shown["versions"][0], shown["split"]), student
            assert shown["totals"].get(student) == model.overrides.get(student, found)
        for student in model.roster:
            home = self.request(student, "GET", "/").text
            sees_final = model.state == "final" and student not in model.extended
            assert '"tag">final' not in home or sees_final
            if (total := shown["totals"][student]) is not None and (sees_final or model.state == "open"):
                assert f"<b>{total:g} / " in home


def play(histories, seed, steps=20):
    with scripted_commands(), tempfile.TemporaryDirectory() as folder:
        template = Template(Path(folder, "course"))
        settings = hypothesis.settings(
            max_examples=histories,
            stateful_step_count=steps,
            deadline=None,
            database=None,
            report_multiple_bugs=False,
            phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        run_state_machine_as_test(hypothesis.seed(seed)(lambda: Term(template)), settings=settings)


if __name__ == "__main__":
    play(int(sys.argv[1]), int(sys.argv[2]))
    print(f"{sys.argv[1]} histories agree with the model.")
