from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.intake.pieces import Piece
from grader.reports.differences import differences
from grader.reports.rendering import rendered

PICTURE = "data:image/png;base64,AAAA"


def prose(text, *pictures):
    return str(rendered([Piece("markdown", text, pictures)]))


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("$a_i * b_i$ and $c_j * d_j$", "<msub><mi>c</mi><mi>j</mi></msub>"),
        ("so $$\\frac12$$ holds", '<math display="block"><mrow><mfrac>'),
        ("\\(x^2\\)", "<msup>"),
        ("\\\\[x^2\\\\]", '<math display="block">'),
        ("\\begin{align}\na &= b \\\\\nc &= d\n\\end{align}", "<mtr><mtd><mi>c</mi></mtd>"),
        ("$$\\begin{aligned}a &= b \\\\ c &= d\\end{aligned}$$", "<mtr><mtd><mi>c</mi></mtd>"),
        ("$\\text{if a <b> c}$", "&lt;b&gt;"),
        ("$x^$ is cut short", "<code>x^</code> is cut short"),
        ("$\\def\\a{\\a\\a}\\a$", "<code>\\def"),
        ("`\\(x\\)` and 1 < 2", "<code>\\(x\\)</code> and 1 &lt; 2"),
        ("it is a <class 'Pipeline'>, List<int>", "&lt;class 'Pipeline'&gt;, List&lt;int&gt;"),
        ("if x<y and y>z then", "x&lt;y and y&gt;z then"),
        ("if a<b and c>d <font color='red'><b>then</b></font>", "a&lt;b and c&gt;d <b>then</b>"),
        ("<!-- never closed\n\nThe answer.", "The answer."),
        ("```python\nreturn 1\n```", '<pre><code><span class="k">return</span>'),
        ("a | b\n-|-\n1 | 2", "<td>2</td>"),
        ("a | b\n-|-\n$P(y|x)$ | $\\|w\\|$", '<mi>x</mi><mo stretchy="false">)</mo></mrow></math></td>\n<td><math'),
        ("a | b\n-|-\n$\\left|x\\right|$ | $$|y|$$", "<mi>y</mi>"),
        ("a | b\n-|-\n$5 | $6", "<td>$6</td>"),
        ("a | b\n-|-\n1 | 2 | surplus", "It was typed as"),
        ("$a \\not= b$", "\N{NOT EQUAL TO}"),
        ("# Title", "<p><b>Title</b></p>"),
        ("![plot](picture-0)", f'<img src="{PICTURE}" alt="plot">'),
    ],
)
def test_what_students_type_is_shown(typed, shown):
    assert shown in (html := prose(typed, PICTURE))
    assert ("typed as" in html) == ("typed as" in shown)


class _Elements(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found, self.open_divs = [], 0
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs)))
        self.open_divs += tag == "div"

    def handle_endtag(self, tag):
        self.open_divs -= tag == "div"
        assert self.open_divs >= 0


FRAGMENTS = (
    "<script> </script> <style> <svg> <math> <mtext> </math> <table> </div> <!-- --> <img <a src= href= onerror=x"
    " style=x id=x class=card data-key=1 javascript:x //x.invalid http://x.invalid data:text/html,x picture-0"
    " > \" ' $ $$ ` ``` ![]( []( ) \\href{ \\text{ \\style{ } { &#x3c; <form> <base <textarea> <noscript> <div>"
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*FRAGMENTS.split(), " ", "\n\n"]), max_size=14).map("".join),
    st.sampled_from(["markdown", "html", "code", "printed", "picture", "file"]),
)
def test_no_markup_can_run_load_or_reach_the_page(text, kind):
    piece = Piece(kind, text, (PICTURE,))
    elements = _Elements(rendered([piece], "/file?key=") + differences([], [piece], "/file?key="))
    assert elements.open_divs == 0
    for tag, attributes in elements.found:
        assert tag not in ("script", "style", "svg", "form", "base", "textarea", "noscript")
        assert attributes.keys() <= {
            "class",
            "href",
            "src",
            "alt",
            "rel",
            "target",
            "download",
            "display",
            "stretchy",
            "form",
        }
        assert attributes.get("src", PICTURE) == PICTURE and attributes.get("class") != "card"
        assert attributes.get("href", "http://").startswith(("http://", "/file?key="))
