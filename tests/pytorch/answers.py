"""Short ways to write torch assignments and answers."""

import textwrap

from tests.helpers import written

# One list for all, so that one fork server serves every test.
LIBRARIES = 'libraries = ["torch", "skorch"]\n'
IMPORTS = "import numpy as np\nimport torch\nimport torch.nn.functional as F\nfrom torch import nn\n"


def module(arguments, init, inputs, forward, *, name="Net", first="super().__init__()"):
    """The source of a module. In `init` and `forward`, a semicolon and a space start a new line."""

    def body(text):
        lines = ["### BEGIN SOLUTION", *filter(None, text.split("; ")), "### END SOLUTION"]
        return textwrap.indent("\n".join(lines), " " * 8)

    return (
        f"{IMPORTS}\nclass {name}(nn.Module):\n    def __init__(self, {arguments}):\n{body(f'{first}; {init}')}\n\n"
        f"    def forward(self, {inputs}):\n{body(forward)}\n"
    )


def changed(source, *edits):
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in source
        source = source.replace(old, new)
    return source


def assignment(course, name, config, reference, **files):
    return written(course, name, LIBRARIES + textwrap.dedent(config), reference, **files)


def feedback(result):
    return "\n".join(f"{c.id}: {c.message} {c.hint} {c.detail}" for c in result.checks if c.outcome != "passed")
