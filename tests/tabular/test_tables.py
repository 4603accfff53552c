import csv
import io
import subprocess
import sys
from datetime import datetime

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.errors import UsageError
from grader.tabular.tables import read_table

HEADER = ["Student ID", "Name", "Mark"]
ROWS = [["0042117", "Li, Ann", "7.5"], ["1e5", "王小明", "10"], ["CAMPUS\\oq7", 'Bo "B" Núñez', ""]]
EXPECT = [{"id", "student id"}, {"mark"}]


def written(rows, **options):
    csv.writer(out := io.StringIO(newline=""), **options).writerows(rows)
    return out.getvalue()


PLAIN = written([HEADER, *ROWS])
FORMS = {
    "plain": PLAIN.encode(),
    "bom, all quoted": written([HEADER, *ROWS], quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "blackboard": written([HEADER, *ROWS], delimiter="\t", quoting=csv.QUOTE_ALL).encode("utf-16"),
    "semicolons": written([HEADER, *ROWS], delimiter=";").replace("7.5", "7,5").encode(),
    "pipes": written([HEADER, *ROWS], delimiter="|", lineterminator="\n").encode(),
    "old mac": written([HEADER, *ROWS], lineterminator="\r").encode(),
    "sep line": ("sep=;\r\n" + written([HEADER, *ROWS], delimiter=";")).encode(),
    "title": ('"Best" marks, spring\r\n\r\n' + PLAIN).encode(),
    "padded title": ("Mark,,\r\nCourse:,STAT,\r\n,,\r\n" + PLAIN).encode(),
    "padded header": PLAIN.replace("Student ID,Name", " STUDENT_id , name").encode(),
    "index": written([["", *HEADER], *([n, *row] for n, row in enumerate(ROWS))]).encode(),
    "guarded zeros": PLAIN.replace("0042117", '="0042117"').encode(),
    "totals": (PLAIN + "Total,,17.5\r\n").encode(),
}
LOSSY_FORMS = {
    "empty rows": written([HEADER, [], ROWS[0], ["", " ", ""], *ROWS[1:], []]).encode(),
    "joined files": written([HEADER, ROWS[0], HEADER, *ROWS[1:]]).encode(),
    "ragged": written([HEADER, [*ROWS[0], ""], ROWS[1], ROWS[2][:2]]).encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content, expect=()):
        (path := tmp_path / "table.xls").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, expect)

    return read


@pytest.mark.parametrize("expect", [EXPECT, ()])
@pytest.mark.parametrize("form", [*FORMS, *LOSSY_FORMS])
def test_every_form_reads_the_same(read, form, expect):
    table = read((FORMS | LOSSY_FORMS)[form], expect)
    student, name, mark = table.column("login", "student-id"), table.column("name"), table.column("mark")
    assert [[row[student], row[name]] for row in table.rows] == [row[:2] for row in ROWS]
    assert [table.number(row, mark) for row in range(3)] == [7.5, 10, None]


@pytest.mark.parametrize("form", FORMS)
def test_writing_back_changes_only_what_was_changed(read, form):
    table = read(FORMS[form], EXPECT)
    assert table.to_bytes() == FORMS[form]
    table.rows[1][table.column("mark")] = "9"
    assert table.to_bytes().decode(table.encoding) == FORMS[form].decode(table.encoding).replace("10", "9")


def test_added_columns_and_rows_are_written(read):
    table = read("id;mark\n1;2,5\n")
    table.header.append("note")
    table.rows[0].append("a;b\rc")
    table.rows.append(["2", "", ""])
    assert table.decimal == ","
    assert table.to_bytes() == b'id;mark;note\n1;2,5;"a;b\rc"\n2;;\n'


def test_one_column_and_no_rows(read):
    assert read("Student Name\nLi; Ann\nBo\n").rows == [["Li; Ann"], ["Bo"]]
    assert read("id,name\n").header == ["id", "name"]


def test_a_value_that_looks_like_a_column_name_is_not_the_header(read):
    table = read("Login,Role\na,Student\nb,Student\nc,Student\nd,Student\n", [{"student"}])
    assert table.header == ["Login", "Role"]


def test_lines_count_titles_gaps_and_line_breaks_in_cells(read):
    table = read('Title\n\nid,note,mark\n1,"a\nb",2\n\n2,,x\n')
    assert (table.lines, table.preamble) == ([4, 7], [["Title"]])
    with pytest.raises(UsageError, match="line 7, column 'mark': 'x' is not a number"):
        table.number(1, 2)


@pytest.mark.parametrize(
    ("content", "value"),
    [
        ("a;m\nx;1,234\ny;7,5", 1.234),
        ("a;m\nx;1.234\ny;7,5", 1234),
        ("a;m\nx;1.234\ny;7.5", 1.234),
        ("a,m\nx,1.234", 1.234),
    ],
)
def test_the_column_settles_a_thousands_mark(read, content, value):
    assert read(content).number(0, 1) == value


@pytest.mark.parametrize("content", ["a;m\nx;1.234", "a;m\nx;1,234", 'a,m\nx,"1,234"'])
def test_an_unsettled_number_is_refused(read, content):
    with pytest.raises(UsageError, match=r"line 2.*1\.234 or 1234"):
        read(content).number(0, 1)


def test_the_column_settles_a_date(read):
    assert read("a,due\nx,01/02/2024\ny,13/02/2024").time(0, 1) == datetime(2024, 2, 1)
    with pytest.raises(UsageError, match=r"line 2.*more than one date"):
        read("a,due\nx,01/02/2024").time(0, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no table"),
        ("id,name\n1,José\n".encode("cp1252"), "CSV UTF-8"),
        (b"id,name\n1,Bo\n2,Li, Ann\n3,Cy\n", "line 3 has 3 cells"),
        (b'id,name\n1,"Bo\n2,Cy\n', "line 2: the quotation marks"),
        (b'id,name\n1,"Bo\n2,"Cy\n3,Di\n', "line 2: the quotation marks"),
        (b"\xd0\xcf\x11\xe0....", "Save it as CSV"),
        (b"PK\x03\x04....", "cannot be read as a workbook"),
    ],
)
def test_unusable_files(read, content, cause):
    with pytest.raises(UsageError, match=cause):
        read(content)


def test_two_columns_of_one_name_are_refused(read):
    with pytest.raises(UsageError, match="more than one column"):
        read("id,Mark,mark \n1,2,3\n").column("mark")


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def content_of(book):
    book.save(out := io.BytesIO())
    return out.getvalue()


def test_a_workbook_is_read_as_shown_and_filled_in_place(read):
    book = workbook(Notes=[["a", "b"], [1, 2]], Marks=[["Spring"], [], HEADER, [42117, "Ann", 1.234], ["1e5", "Bo"]])
    book["Marks"]["A4"].number_format = "0000000"
    table = read(content_of(book), EXPECT)
    assert table.rows == [["0042117", "Ann", "1.234"], ["1e5", "Bo", ""]]
    assert table.number(0, 2) == 1.234
    table.rows[1][1:] = ["=cmd()", "8.5"]
    table.rows.append(["007", "Cy", "1"])
    filled = openpyxl.load_workbook(io.BytesIO(table.to_bytes()))
    assert list(filled["Marks"].values)[3:] == [(42117, "Ann", 1.234), ("1e5", "=cmd()", 8.5), ("007", "Cy", 1)]
    assert (filled["Marks"]["B5"].data_type, filled["Notes"]["B2"].value) == ("s", 2)


def test_workbooks_that_would_be_misread(read):
    with pytest.raises(UsageError, match="several sheets: A, B"):
        read(content_of(workbook(A=[HEADER, *ROWS], B=[HEADER, *ROWS])), EXPECT)
    with pytest.raises(UsageError, match="C2: its formula has never been computed"):
        read(content_of(workbook(A=[HEADER, ["1", "Ann", "=3+4"]])))
    book = workbook(A=[HEADER, ["1", "Ann", 0.85]])
    book["A"]["C2"].number_format = "0%"
    assert read(content_of(book)).rows[0][2] == "85%"


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(
    st.lists(st.lists(st.text('a1 ,;\t|"\n\r.é').map(lambda text: f"x{text}x"), min_size=3, max_size=3), max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from([EXPECT, ()]),
)
def test_what_a_csv_writer_wrote_is_read_back(tmp_path_factory, rows, separator, expect):
    path = tmp_path_factory.getbasetemp() / "property.csv"
    path.write_bytes(written([HEADER, *rows], delimiter=separator).encode())
    table = read_table(path, expect)
    assert (table.header, table.rows) == (HEADER, rows)


def test_reading_imports_nothing_heavy(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(FORMS["plain"])
    code = "import sys, grader.tabular.tables as t; t.read_table(sys.argv[1]); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == 0
