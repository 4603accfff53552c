"""Decide which students get each attempt in a download: its author, or the members of the group that it names."""

from dataclasses import replace

from grader.gradebook.directory import Directory
from grader.gradebook.enrolment import Enrolment
from grader.gradebook.reassigning import hand_over
from grader.platforms.base import Download, Handin, Identity, names_agree
from grader.tabular.cell_parsing import name_key


def with_teams_named(download: Download, directory: Directory) -> list[Handin]:
    """The attempts. If one is a team's then all are, and their numbers, which are not people's, are dropped."""

    def is_team(author: Identity) -> bool:
        people = (directory.names.get(student, "") for student in directory.matches(author))
        return bool(directory.members(author.name)) and not any(names_agree(name, author.name) for name in people)

    if not (download.may_be_of_teams and any(is_team(handin.authors[0]) for handin in download.handins)):
        return download.handins
    return [
        replace(handin, authors=tuple(Identity(student=who.student or who.name) for who in handin.authors))
        for handin in download.handins
    ]


def students_of(handin: Handin, directory: Enrolment, remarks: list[str]) -> list[str]:
    students = []
    for author in handin.authors:
        matches = directory.matches(author) if directory.listed or directory.groups else []
        listed = [student for student in matches if student in directory.listed]
        group = author.student or author.name or author.login
        members = [] if listed or handin.name_may_be_group else directory.members(group)
        if handin.name_may_be_group and listed:
            students += _student_or_group(author, listed[0], directory, remarks)
        elif members:
            for student in (student for student in matches if student not in directory.groups):
                remarks += hand_over(directory.book, directory.assignment, student, members)
            students += members
        else:
            students.append(directory.admit(author))
    return list(dict.fromkeys(students))


def _student_or_group(author: Identity, student: str, directory: Directory, remarks: list[str]) -> list[str]:
    """The whole group of `student` if the files are named after it, and otherwise the student alone."""
    person = directory.person(student)
    if person.group and name_key(person.group) == name_key(author.name):
        return directory.members(person.group)
    if person.name and author.name and not names_agree(person.name, author.name):
        remarks.append(
            f"{student}: the files are named after {author.name}. If that is a group, give a roster with a "
            "group column, so that every member gets the attempt."
        )
    return [student]
