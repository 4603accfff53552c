"""Move work and the staff's decisions from one student id to others: a group's members, or the same person's."""

from grader.gradebook.receiving import RESTORED, WITHDRAWN, copy_attempt
from grader.gradebook.store import Gradebook

# For each kind of decision: its table, and SQL for what it is about, its assignment and its wording.
_DECISIONS = [
    ("overrides", "assignment", "assignment", "printf('the override %g', total)"),
    ("extensions", "assignment", "assignment", "coalesce('the extension until ' || due, 'the waiver of lateness')"),
    (
        "hand_marks",
        "part || ' ' || answer",
        "(SELECT assignment FROM parts WHERE id = part)",
        "'the mark' || iif(adjustment IS NULL, '', printf(' %g', adjustment)) || iif(items = '[]', '', ' by rubric '"
        " || items) || ' for ' || (SELECT name FROM parts WHERE id = part)",
    ),
]


def move_decisions(book: Gradebook, old: str, students: list[str], assignment: str | None = None) -> list[str]:
    """Give `students` the decisions filed under `old`. Their own are kept; returns a sentence for each such clash."""
    clashes = []
    for table, about, owner, wording in _DECISIONS:
        others = ", ".join(row[1] for row in book.db.execute(f"PRAGMA table_info({table})") if row[1] != "student")
        this = f"FROM {table} WHERE student = ? AND {about} = ?"
        found = book.db.execute(f"SELECT {about}, {owner}, {wording} FROM {table} WHERE student = ?", (old,))
        for key, name, moving in [row for row in found if assignment in (None, row[1])]:
            for student in students:
                if (own := book.value(f"SELECT {wording} {this}", student, key)) is None:
                    insert = f"INSERT INTO {table} (student, {others}) SELECT ?, {others} {this}"
                    book.db.execute(insert, (student, old, key))
                elif own != moving:
                    detail = f"{own} stands, and {moving}, which was filed under {old}, does not"
                    book.log(name, "decisions clashed", detail, student)
                    clashes.append(f"{student}, in {name}: {detail}. Enter it again if it should.")
            book.db.execute(f"DELETE {this}", (old, key))
    return clashes


def hand_over(book: Gradebook, assignment: str, group: str, members: list[str]) -> list[str]:
    """Give the members all that was filed under their group's own name. Returns remarks for staff."""
    remarks = move_decisions(book, group, members, assignment)
    if not (attempts := book.attempts(assignment, group)):
        return remarks
    query = "SELECT attempt, by_staff FROM choices WHERE assignment = ? AND student = ?"
    chosen = dict(book.db.execute(query, (assignment, group)))
    book.put("choices", None, assignment=assignment, student=group)
    for member in members:
        for attempt in attempts:
            number = attempt.id if member == members[0] else copy_attempt(book, attempt, member)
            if attempt.id in chosen:
                row = (assignment, member, number, chosen[attempt.id])
                book.db.execute("INSERT OR IGNORE INTO choices VALUES (?, ?, ?, ?)", row)
        book.log(assignment, "group recognised", f"the attempts of {group} are now its members'", member)
    values = (members[0], assignment, group)
    book.db.execute("UPDATE attempts SET student = ? WHERE assignment = ? AND student = ?", values)
    # The member's log should explain why any of these attempts is withdrawn.
    withdrawals = "UPDATE log SET student = ? WHERE assignment = ? AND student = ? AND kind IN (?, ?)"
    book.db.execute(withdrawals, (*values, WITHDRAWN, RESTORED))
    if not book.value("SELECT 1 FROM attempts WHERE student = ?", group):
        # Otherwise a later hand mark could still be filed under the group, where it would count for nobody.
        for table in ("people", "identities"):
            book.put(table, None, student=group)
    return [f"{group} is a group, so its work and marks now belong to {', '.join(members)}.", *remarks]
