"""The names under which students appear on a leaderboard."""

import secrets
from collections.abc import Collection
from itertools import count

from grader.gradebook.store import Gradebook

_QUALITIES = (
    "Amber Arctic Azure Brisk Bronze Calm Cobalt Copper Coral Crimson Dapper Eager Gentle Golden Hazel Indigo Ivory"
    " Jade Keen Lucky Lunar Maple Merry Misty Nimble Olive Quiet Scarlet Silver Solar Swift Violet"
)
_ANIMALS = (
    "Alpaca Badger Bison Crane Dolphin Egret Falcon Finch Fox Gazelle Gecko Heron Ibex Jaguar Kestrel Koala Lark"
    " Lynx Marten Narwhal Ocelot Orca Osprey Otter Owl Penguin Puffin Quail Robin Seal Tapir Wren"
)


def pseudonyms(book: Gradebook, assignment_name: str, students: Collection[str]) -> dict[str, str]:
    """The assignment's pseudonyms, by student. Any of `students` who has none is given a random, unused one."""
    query = "SELECT student, pseudonym FROM pseudonyms WHERE assignment = ?"
    names = dict(book.db.execute(query, (assignment_name,)))
    if all(student in names for student in students):
        return names
    with book.transaction():
        names = dict(book.db.execute(query, (assignment_name,)))
        taken = set(names.values())
        for student in set(students) - names.keys():
            stem = f"{secrets.choice(_QUALITIES.split())} {secrets.choice(_ANIMALS.split())}"
            choices = (stem if number == 1 else f"{stem} {number}" for number in count(1))
            names[student] = next(name for name in choices if name not in taken)
            taken.add(names[student])
            book.db.execute("INSERT INTO pseudonyms VALUES (?, ?, ?)", (assignment_name, student, names[student]))
    return names
