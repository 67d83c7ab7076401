"""Turns a formula's text, or a user's function, into a term. The text is parsed, never run as Python."""

import ast
import inspect
import keyword
import operator
import re
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from dartboard.errors import DartboardError
from dartboard.features import kernels
from dartboard.features.filings import titled
from dartboard.features.library import SHORTHANDS
from dartboard.features.naming import IS
from dartboard.features.native import Value
from dartboard.features.operators import AGE, OPERATORS
from dartboard.features.terms import Term, apply, source

Definition = str | Callable[..., Any]

MAX_LENGTH, MAX_DEPTH, MAX_WINDOW = 2_000, 40, 1_000_000
ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: np.power,
}
COMPARISONS = {
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Eq: Value.equals,
    ast.NotEq: Value.differs,
}
_TOKEN = re.compile(r"""("[^"]*"|'[^']*')|`([^`]+)`|(\w+)|\s+""")
_QUOTED = "_quoted_"
_signature = cache(inspect.signature)


def define(name: str, definition: Definition) -> Term:
    if callable(definition):
        parameters = inspect.signature(definition).parameters.values()
        inputs = [_named(parameter.name) for parameter in parameters if parameter.default is parameter.empty]
        return apply(kernels.each_segment, partial(_call_checked, name, definition), AGE, *inputs)
    try:
        return _parse(definition)
    except DartboardError as error:
        raise DartboardError(f"Feature {name} = {str(definition)[:200]}: {error}") from None


def _parse(formula: str) -> Term:
    if not isinstance(formula, str) or len(formula) > MAX_LENGTH:
        raise DartboardError(
            f"give a formula of at most {MAX_LENGTH:,} characters, or a _target_ with _partial_: true."
        )
    return _parsed(formula)


@lru_cache(maxsize=10_000)
def _parsed(formula: str) -> Term:
    try:
        tree = ast.parse(_TOKEN.sub(_as_python, formula).strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise DartboardError("this is not a formula. Write it like mean(close, 20) / close - 1.") from None
    return _term(tree.body, 0)


def _as_python(token: re.Match[str]) -> str:
    """Text stays as it is, names lose their case, and one that Python would not take is disguised."""
    text, quoted, word = token.groups()
    if text:
        return repr(text[1:-1])
    if quoted or keyword.iskeyword((word or "").lower()):
        return _QUOTED + (quoted or word).encode().hex()
    return word.lower() if word else " "


def _name(node: ast.expr) -> str | None:
    """Of a column, with its table's before it if that is given."""
    match node:
        case ast.Name(id=name):
            return _undisguised(name)
        case ast.Attribute(value=ast.Name(id=table), attr=column):
            return f"{_undisguised(table)}.{_undisguised(column)}"
    return None


def _undisguised(text: str) -> str:
    return re.sub(rf"{_QUOTED}((?:[0-9a-f]{{2}})+)", lambda found: bytes.fromhex(found[1]).decode(), text)


def _term(node: ast.expr, depth: int) -> Term:
    if depth > MAX_DEPTH:
        raise DartboardError(f"it is nested more than {MAX_DEPTH} deep. Write it as a function.")
    inner = partial(_term, depth=depth + 1)
    if name := _name(node):
        return _named(name)
    match node:
        case ast.Constant(value=int() | float() as number):
            return apply(kernels.constant, float(number))
        case ast.Compare(
            left=left,
            ops=[ast.Eq() | ast.NotEq() as test],
            comparators=[ast.Constant(value=str() as category)],
        ) if column := _name(left):
            member = source(f"{column}{IS}{category}")
            return member if isinstance(test, ast.Eq) else apply(operator.sub, 1.0, member)
        case ast.Call(func=ast.Name(id="filings"), args=[ast.Constant(value=str() as pattern)], keywords=[]):
            return source(titled(pattern))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return apply(operator.neg, inner(operand))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in ARITHMETIC:
            return apply(ARITHMETIC[type(sign)], inner(left), inner(right))
        case ast.Compare(left=left, ops=[relation], comparators=[right]) if type(relation) in COMPARISONS:
            return apply(kernels.compare, COMPARISONS[type(relation)], inner(left), inner(right))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            return _call(name, arguments, inner)
    raise DartboardError(
        f"{_undisguised(ast.unparse(node))} is not allowed. Use inputs, numbers, + - * / **, one comparison, "
        "and operators."
    )


def _named(name: str) -> Term:
    return _parse(SHORTHANDS[name]) if name in SHORTHANDS else source(name)


def _call(name: str, arguments: list[ast.expr], inner: Callable[[ast.expr], Term]) -> Term:
    if name not in OPERATORS:
        raise DartboardError(
            f"there is no operator {_undisguised(name)}. Choose from {', '.join(sorted(OPERATORS))}."
        )
    parameters = _signature(OPERATORS[name]).parameters
    if not sum(p.default is p.empty for p in parameters.values()) <= len(arguments) <= len(parameters):
        raise DartboardError(f"write {name}({', '.join(parameters)}).")
    readers: dict[str, Callable[[ast.expr], Any]] = {"n": _bars, "share": _share}
    return OPERATORS[name](*(readers.get(p, inner)(a) for p, a in zip(parameters, arguments, strict=False)))


def _bars(node: ast.expr) -> int:
    if isinstance(node, ast.Constant) and type(node.value) is int and 1 <= node.value <= MAX_WINDOW:
        return node.value
    raise DartboardError(
        f"{ast.unparse(node)} is not a number of past bars. Give a whole number from 1 to {MAX_WINDOW:,}."
    )


def _share(node: ast.expr) -> float:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float) and 0 <= node.value <= 1:
        return float(node.value)
    raise DartboardError(f"{ast.unparse(node)} is not a share. Give a number from 0 to 1.")


def _call_checked(name: str, function: Callable[..., Any], *inputs: np.ndarray) -> np.ndarray:
    """Run a user's function on a segment, and again on its first part, which must give the same values."""

    def first(n_bars: int) -> np.ndarray:
        values = np.asarray(function(*(series[:n_bars].copy() for series in inputs)), dtype=float)
        if values.shape != (n_bars,):
            raise DartboardError(
                f"Feature {name} gave {values.size} values for {n_bars} bars. Give one a bar."
            )
        return values

    if not inputs:
        raise DartboardError(
            f"Feature {name} takes no input. Name its parameters after inputs, such as close."
        )
    values = first(len(inputs[0]))
    part = len(values) - len(values) // 4
    if not np.allclose(first(part), values[:part], rtol=1e-6, atol=1e-12, equal_nan=True):
        raise DartboardError(
            f"Feature {name} looks ahead: its values change when later bars are removed. "
            "Use only the current bar and earlier ones."
        )
    return values
