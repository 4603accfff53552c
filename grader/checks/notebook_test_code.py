"""Parse and compile test cells, and the given code that runs beside them on the trusted side."""

import ast
import copy
from typing import Any

from grader.course.markers import cut, lies_on
from grader.runtime.loader.name_usage import IMPORTS, last_name
from grader.runtime.loader.parsing import as_python


def is_silenced(lines: list[str]) -> bool:
    """Whether a semicolon keeps the last value from being shown, and so from counting as points."""
    code = [kept for line in lines if (kept := line.partition("#")[0].strip())]
    return bool(code) and code[-1].endswith(";")


def runs_on_trusted_side(node: ast.stmt, cell_text: str) -> bool:
    match node:
        case ast.Assign(value=ast.Call(callee, [])) if last_name(callee) == "TestCase":
            return True
    if not isinstance(node, ast.FunctionDef):
        return isinstance(node, IMPORTS)
    return not lies_on(node, cut(cell_text, "", may_lack_markers=True).solution_lines)


def parsed(text: str) -> list[ast.stmt]:
    try:
        return ast.parse(as_python(text)).body
    except SyntaxError as error:
        return ast.parse(f"raise SyntaxError({error.msg!r})").body


def compiled(node: ast.stmt, file: str) -> Any:
    node = ast.fix_missing_locations(_Rewriter().visit(copy.deepcopy(node)))
    if isinstance(node, ast.Expr):
        return compile(ast.Expression(node.value), file, "eval", dont_inherit=True, optimize=0)
    return compile(ast.Module([node], []), file, "exec", dont_inherit=True, optimize=0)


class _Rewriter(ast.NodeTransformer):
    """Lets `type(x)` see through a stand-in, and remembers the left side of an asserted comparison."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id == "type" and len(node.args) == 1:
            node.func.id = "__type_of__"
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        self.generic_visit(node)
        if isinstance(test := node.test, ast.Compare) and not isinstance(test.left, ast.Constant):
            test.left = ast.Call(ast.Name("__left__", ast.Load()), [test.left], [])
        return node
