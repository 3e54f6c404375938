"""Conditions on signals, such as `speed > 30 and abs(plan.offset) > 0.5`. Python parses one, and nothing runs it."""

import ast
import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from splatpilot.calib.errors import InputError
from splatpilot.runtime.messages import Assist, Level
from splatpilot.sim.logs.tables import is_text
from splatpilot.sim.sources.tables import Column

MAX_LENGTH = 400
WORDS = {"true": True, "false": False} | {str(word): str(word) for word in (*Assist, *Level)}  # need no quotes
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {"abs": np.abs, "isnan": np.isnan}
GRAMMAR = "use signals, numbers, 'text', + - * / **, comparisons, and, or, not, abs() and isnan()"

Term = Callable[[Mapping[str, Column]], Column]


class ConditionError(InputError):
    """The fault is the condition's, not a recording's."""


class Condition:
    def __init__(self, text: str) -> None:
        self.text = text
        self.signals: set[str] = set()
        if len(text) > MAX_LENGTH:
            raise ConditionError(f"--where takes at most {MAX_LENGTH} characters")
        try:
            self._term = self._compile(ast.parse(text.strip(), mode="eval").body)
        except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError) as error:
            hint = "write == to compare" if re.search(r"(?<![=<>!])=(?!=)", text) else GRAMMAR
            raise ConditionError(f"--where {text!r} is not a condition: {hint}") from error
        if not self.signals:
            raise ConditionError(f"--where {text!r} names no signal")

    def holds(self, values: Mapping[str, Column]) -> Column:
        """For each row of `values`, which has a column for each of `signals`."""
        with np.errstate(all="ignore"):
            result = self._apply(np.logical_and, self._term(values), np.array(1.0))
        return result.astype(bool)

    def _compile(self, node: ast.expr) -> Term:
        match node:
            case ast.Constant(value=bool() | int() | float() | str() as value):
                constant = np.array(value if isinstance(value, str) else float(value))
                return lambda _: constant
            case ast.Name(id=word) if word in WORDS:
                return self._compile(ast.Constant(WORDS[word]))
            case ast.Name() | ast.Attribute() if re.fullmatch(r"[\w.]+", name := ast.unparse(node)):
                self.signals.add(name)
                return lambda values: values[name]
            case ast.Call(func=ast.Name(id=function), args=[argument], keywords=[]) if function in FUNCTIONS:
                return self._term_of(FUNCTIONS[function], argument)
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                return self._term_of(OPERATORS[type(op)], operand)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in OPERATORS:
                return self._term_of(OPERATORS[type(op)], left, right)
            case ast.Compare(left, ops, [_, _, *_] as others):
                links = zip([left, *others], ops, others, strict=False)
                return self._compile(ast.BoolOp(ast.And(), [ast.Compare(a, [op], [b]) for a, op, b in links]))
            case ast.BoolOp(op, operands):
                terms, join = [self._compile(operand) for operand in operands], OPERATORS[type(op)]
                return lambda values: reduce(lambda a, b: self._apply(join, a, b), (term(values) for term in terms))
        raise ValueError(node)

    def _term_of(self, function: Callable[..., Any], *operands: ast.expr) -> Term:
        terms = [self._compile(operand) for operand in operands]
        return lambda values: self._apply(function, *(term(values) for term in terms))

    def _apply(self, function: Callable[..., Any], *operands: Column) -> Column:
        if not any(map(is_text, operands)):
            return np.asarray(function(*(operand.astype(float) for operand in operands)))
        if all(map(is_text, operands)) and function in (np.equal, np.not_equal):
            return np.asarray(function(*operands), bool)
        raise ConditionError(f"--where {self.text!r}: text can only be compared with text, by == or !=")
