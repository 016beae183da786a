"""A pytest plugin under which the package's default integer has 32 bits, as in NumPy 1 on Windows.

Load it with ``-p tests.narrow_integers``. It rewrites the package as it is imported, so that each
NumPy call and each operator gives the type that it would give there. An overflow is an error.
"""

import ast
import operator
import sys
from importlib.machinery import SourceFileLoader

import numpy as np

# Their integers are the default ones, unless they are given others. Functions that return
# positions, such as argsort and bincount, give 64 bits on Windows too.
MAKERS = {
    *("array", "asarray", "ascontiguousarray", "asanyarray", "atleast_1d", "atleast_2d", "astype"),
    *("arange", "indices", "full", "zeros", "ones", "empty", "fromiter", "permutation"),
    *("append", "insert", "concatenate", "stack", "hstack", "vstack", "column_stack", "tile"),
    *("sum", "cumsum", "prod", "cumprod", "accumulate", "reduce", "reduceat", "outer", "repeat"),
    *("where", "select", "minimum", "maximum", "clip", "diff", "sort", "delete", "broadcast_to"),
}
OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Pow: "pow", ast.LShift: "lshift"}


def is_wide(value):
    """Tell whether an argument brings 64 bits of its own."""
    if isinstance(value, list | tuple):
        return any(map(is_wide, value))
    if isinstance(value, np.ndarray | np.generic):
        return (value.dtype.kind in "iu" and value.dtype.itemsize == 8) or value.dtype == np.uint32
    if type(value) is int:
        return not -(2**31) <= value < 2**31
    return value is np.int64 or value is np.intp or (isinstance(value, np.dtype) and value == "i8")


def narrowed(result, arguments):
    if not isinstance(result, np.ndarray | np.generic) or result.dtype != np.int64:
        return result
    return result if is_wide(arguments) else result.astype(np.int32)


def function(called):
    name, owner = getattr(called, "__name__", None), getattr(called, "__self__", None)
    is_method = isinstance(owner, np.ndarray | np.ufunc | np.random.Generator)
    if name not in MAKERS or not (is_method or called is getattr(np, name, None)):
        return called

    def call(*arguments, **options):
        result, dtype = called(*arguments, **options), options.get("dtype")
        sources = [owner, *arguments, *options.values()]
        if dtype is not None:
            sources = [dtype]
        elif name in ("astype", "zeros", "ones", "empty", "full"):
            sources = arguments if name == "astype" else arguments[1:]
        elif name in ("repeat", "tile", "delete", "reduceat"):
            sources = owner if isinstance(owner, np.ndarray) else arguments[:1]
        elif name == "where" and len(arguments) == 1:
            return result
        narrow = narrowed(result, sources)
        assert narrow is result or name == "empty" or (narrow == result).all(), f"{name} overflows"
        return narrow

    return call


def operate(name, left, right):
    result = narrowed(getattr(operator, name)(left, right), [left, right])
    if isinstance(result, np.ndarray | np.generic) and result.dtype == np.int32:
        exact = getattr(operator, name)(np.int64(left), np.int64(right))
        assert (exact == result).all(), f"{name} overflows"
    return result


class Rewriter(ast.NodeTransformer):
    def visit_Call(self, node):
        self.generic_visit(node)
        node.func = self.call("function", node.func)
        return node

    def visit_BinOp(self, node):
        self.generic_visit(node)
        name = OPERATORS.get(type(node.op))
        return self.call("operate", ast.Constant(name), node.left, node.right) if name else node

    def call(self, name, *arguments):
        helper = ast.parse(f"__import__('sys').modules[{__name__!r}].{name}", mode="eval").body
        for part in ast.walk(helper):
            ast.copy_location(part, arguments[-1])
        return ast.copy_location(ast.Call(helper, list(arguments), []), arguments[-1])


class NarrowNumPy:
    """Stands for NumPy in the compiled modules, which cannot be rewritten."""

    def __getattr__(self, name):
        return function(getattr(np, name))


def get_code(loader, name, usual=SourceFileLoader.get_code):
    if not name.startswith("fsic_fast."):
        return usual(loader, name)
    tree = Rewriter().visit(ast.parse(loader.get_source(name)))
    return compile(ast.fix_missing_locations(tree), loader.path, "exec")


def install():
    assert "fsic_fast" not in sys.modules
    SourceFileLoader.get_code = get_code
    import fsic_fast  # noqa: F401

    for name, module in sys.modules.items():
        if name.startswith("fsic_fast._core.") and hasattr(module, "np"):
            module.np = NarrowNumPy()


install()
