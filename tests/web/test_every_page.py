"""Every page, on a phone and on a desktop, at each stage of an assignment.

Set SCREENSHOTS to a folder to keep a picture of each. Set AXE to the path of axe-core's `axe.min.js` to check them too.
"""

import os
from pathlib import Path

import pytest

from grader.gradebook.roster import import_roster
from grader.gradebook.store import Gradebook
from tests.web.harness import until
from tests.web.written import give, hand_in, items, png, shown

LINK = "https://example.org/" + "a-very-long-address/" * 8
NAMES = ["José Álvarez", "Émile Wolfeschlegelsteinhausenbergerdorff", "Zoë Brandt", "陳美玲", "Søren Holm"]
DERIVATION = """The loss is a **parabola** in $c$, so its only minimum is where the slope is {}:
$$\\frac{{d}}{{dc}} \\sum_{{i=1}}^n (y_i - c)^2 = -2 \\sum_i (y_i - c) = 0 \\iff c = \\frac{{1}}{{n}} \\sum_i y_i$$

| constant | loss |
|---|---|
| 3.0 | 1.25 |
| 3.5 | 1.00 |

```python
best = min(grid, key=lambda c: np.mean((y - c) ** 2))  # agrees
```"""
TABLE = "<table><thead><tr><th>c</th><th>loss</th></tr></thead><tr><td>3.5</td><td>1.0</td></tr></table>"


def fill(site):
    """A class in mid-marking. Returns the addresses that a student and staff can visit."""
    (roster := site.course.root / "named.csv").write_text(
        "id,name\n" + "".join(f"s{number},{name}\n" for number, name in enumerate(NAMES, 1)), "utf-8"
    )
    with Gradebook(site.course) as book:
        import_roster(book, roster)
    staff, plot = site.terminal("ta"), (shown("image/png", png()), shown("text/html", TABLE))
    staff.post("/staff/means/settings", data={"due": "2999-03-04 23:59 America/New_York", "percent": "10", "cap": "30"})
    hand_in(site, "s1", "It is the average.", *plot)
    own = hand_in(site, "s1", DERIVATION.format("zero"), *plot, script="quiz=1.1 test=1.2 leak=failed")
    alike = [hand_in(site, who, DERIVATION.format(word), *plot) for who, word in (("s2", "0"), ("s3", "not zero"))]
    hand_in(site, "s4", DERIVATION.format("0"), *plot)
    blank = hand_in(site, "s5", "YOUR ANSWER HERE")
    give(site, own, add="yes", new_text="Does not say why it is a minimum", new_points="1")
    staff.get("/staff/means/marking")
    give(site, own, "Does not say why it is a minimum", comment=f"See {LINK}")
    staff.post("/staff/means/publish", data={"part": "why"})
    for topic in ("part why", "check Model.leak"):
        site.terminal("s1").post(
            "/assignments/means/ask", data={"topic": topic, "text": f"I think it is right: {LINK}"}
        )
    staff.post("/staff/means/reply?number=2", data={"reply": "Half of it is.", "points": "1"})
    staff.post("/staff/means/override?id=s6", data={"total": "9", "reason": f"Marked on paper, see {LINK}"})
    staff.post("/staff/means/extension?id=s7", data={"until": "2999-03-12 23:59", "reason": "Ill"})
    staff.post("/staff/means/preview")
    until(lambda: "would move" in staff.get("/staff/means/regrade").text)
    student = {
        "home": "/",
        "work": "/assignments/means",
        "attempt": f"/attempts/{own}",
        "answers": f"/attempts/{own}/answers",
        "requests": "/assignments/means/requests",
        "leaderboard": "/assignments/means/leaderboard",
        "missing": "/missing",
    }
    pages = {
        "class": "",
        "student": "/student?id=s1",
        "marking": "/marking",
        "answer": f"/answer?part=why&attempt={alike[0]}",
        "plot": f"/answer?part=plot&attempt={own}&names=yes",
        "blank": f"/answer?part=why&attempt={blank}",
        "question": f"/question?part=why&item={items(site)['Does not say why it is a minimum']}",
        "whole": f"/whole?attempt={own}",
        "request-part": "/request?number=1",
        "request-check": "/request?number=2",
        **{name: f"/{name}" for name in ("requests", "report", "similarity", "regrade", "manage")},
    }
    return {
        "s1": student,
        "s6": {"work": student["work"]},
        "s7": {"work": student["work"]},
        "ta": {"home": "/staff", "leaderboard": student["leaderboard"]}
        | {name: f"/staff/means{address}" for name, address in pages.items()},
    }


def stages(site):
    staff = site.terminal("ta")
    yield "1-before"
    staff.post("/staff/means/settings", data={"due": "2001-03-04 23:59"})
    yield "2-after"
    site.may_grade.clear()
    staff.post("/staff/means/close", data={"confirm": "means"})
    yield "3-closing"
    site.may_grade.set()
    site.settle()
    yield "4-closed"


def faults_of(page, width, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{width}-{name}.png"), full_page=True)
    faults = ["it is wider than the screen"] * (page.evaluate("document.documentElement.scrollWidth") > width)
    hidden = "[...document.querySelectorAll('td.number')].some(cell => cell.getBoundingClientRect().right > innerWidth)"
    faults += ["a figure is off the screen"] * page.evaluate(hidden)
    if axe := os.environ.get("AXE"):
        page.evaluate(Path(axe).read_text())
        found = page.evaluate("axe.run()")["violations"]
        faults += [f"{one['id']} at {one['nodes'][0]['html'][:100]}" for one in found]
    return [f"{name}: {fault}" for fault in faults]


@pytest.mark.parametrize("width", [390, 1280])
def test_every_page_opens_and_fits_the_screen(essays, open_page, browser, width):
    visits, size = fill(essays), {"width": width, "height": 800}
    pages = {who: open_page(essays, who, viewport=size) for who in visits}
    for page in pages.values():
        # A page that reloads itself would cut in on the next visit.
        page.add_init_script("window.setInterval = () => 0")
    (stranger := browser.new_page(viewport=size)).goto(essays.address)
    faults = faults_of(stranger, width, "0-sign-in")
    for stage in stages(essays):
        for who, addresses in visits.items():
            for name, address in addresses.items():
                assert pages[who].goto(essays.address + address).status == (404 if name == "missing" else 200), address
                faults += faults_of(pages[who], width, f"{stage}-{who}-{name}")
    (page := pages["ta"]).goto(f"{essays.address}/staff/means/manage")
    assert "It stays open for 1 student whose extension has not ended." in page.inner_text("main")
    gradebook = b'"Username","Means [Total Pts: 11 Score] |77"\r\n"s1",""\r\n"s7",""\r\n"s8",""\r\n'
    page.get_by_label("Give 0").check()
    for platform in ("Canvas", "Blackboard"):
        page.get_by_label("Platform").select_option(platform)
        page.locator("[type=file]").set_input_files({"name": "gc.csv", "mimeType": "text/csv", "buffer": gradebook})
        with page.expect_navigation():
            page.get_by_role("button", name="Fill in").click()
        faults += faults_of(page, width, f"4-closed-ta-{'refused' if platform == 'Canvas' else 'filled'}")
    assert "Given 0 for handing in nothing: s8." in page.inner_text("main")
    assert all(why in page.inner_text("main") for why in ("their extension has not ended", "has no row in gc.csv"))
    assert not faults, "\n".join(faults)
