"""Formulas whose value may be a real number, such as a kernel's float argument.

>>> RealFormula.parse("1.0 / sqrt(D)").evaluate({"D": 16})
0.25
"""

import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from clref.layouts.errors import InputError, quote
from clref.layouts.formulas.c_integers import COMPARISONS, LONG, Typed, UndefinedError, convert
from clref.layouts.formulas.formula import (
    FUNCTIONS,
    Formula,
    FormulaParser,
    Function,
    Functions,
    SyntaxNode,
    evaluate_node,
)

_REAL = r"(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?[fFhH]?|\d+[eE][-+]?\d+[fFhH]?"
_REAL_TYPES = ("half", "float", "double")
_CONSTANTS = {"INFINITY": math.inf, "M_PI": math.pi, "FLT_MAX": float(np.finfo(np.float32).max)}
_MATHS = {
    **{name: Function(1, getattr(np, name)) for name in ("sqrt", "exp", "exp2", "log", "log2", "fabs")},
    **{"rsqrt": Function(1, lambda value: 1 / np.sqrt(value)), "pow": Function(2, np.power)},
    **{"floor": Function(1, np.floor), "ceil": Function(1, np.ceil)},
    **{"fmin": Function(2, np.fmin), "fmax": Function(2, np.fmax)},
}
_FUNCTIONS: Functions = {**FUNCTIONS, **_MATHS, **{f"{name}f": each for name, each in _MATHS.items()}}
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"&&": lambda a, b: bool(a and b), "||": lambda a, b: bool(a or b), **COMPARISONS},
}


class RealFormula(Formula):
    """As in C, whole numbers stay whole until they meet a real one. Real parts are worked out in double."""

    @classmethod
    def parse_list(cls, text: str) -> tuple[Self, ...]:
        return tuple(cls(*parts) for parts in _RealParser(text).read_list())

    def evaluate(self, values: Mapping[str, Any], type: str = "long") -> Any:
        """An int or a float."""
        return self._number(values, refuses_whole_division=False)

    def real_value(self, values: Mapping[str, Any]) -> float:
        """Refuses to divide whole numbers, which C would round down and nobody means."""
        return float(self._number(values, refuses_whole_division=True))

    def _number(self, values: Mapping[str, Any], refuses_whole_division: bool) -> int | float:
        self.require(values)
        try:
            with np.errstate(all="ignore"):
                number: int | float = _Evaluation(self.text, values, refuses_whole_division).of(self.tree)
                return number
        except UndefinedError as error:
            raise self._in_context(error, values) from None


class _RealParser(FormulaParser):
    token_pattern = re.compile(FormulaParser.token_pattern.pattern.replace(r"([\w.]+", rf"({_REAL}|[\w.]+"))
    functions = _FUNCTIONS

    def unary(self, depth: int) -> SyntaxNode:
        if re.fullmatch(_REAL, self.token, re.ASCII):
            return SyntaxNode("real", float(self.take().rstrip("fFhH")))
        if self.token in _CONSTANTS:
            return SyntaxNode("real", _CONSTANTS[self.take()])
        if self.token == "(" and self.tokens[self.place + 1][0] in _REAL_TYPES:
            self.require_depth(depth)
            self.place += 2
            self.expect(")")
            return SyntaxNode("to real", None, (self.unary(depth + 1),))
        return super().unary(depth)


class _Evaluation:
    def __init__(self, text: str, values: Mapping[str, Any], refuses_whole_division: bool) -> None:
        self._text, self._values, self._refuses_whole_division = text, values, refuses_whole_division

    def of(self, node: SyntaxNode) -> Any:
        kind, detail, operands = node
        if kind in ("real", "name"):
            return detail if kind == "real" else self._values[detail]
        if kind == "number":
            return detail.number
        if kind == "?":
            return self.of(operands[1] if self.of(operands[0]) else operands[2])
        if kind == "chain":
            value = self.of(operands[0])
            for symbol, operand in zip(detail, operands[1:], strict=True):
                value = self._operated(symbol, value, self.of(operand))
            return value
        return self._applied(kind, detail, [self.of(each) for each in operands])

    def _applied(self, kind: str, detail: Any, numbers: list[Any]) -> Any:
        if kind == "to real":
            return float(numbers[0])
        if kind == "call" and detail in _MATHS.values():
            return float(detail.compute(*map(np.float64, numbers)))
        if not any(isinstance(each, float) for each in numbers):
            return _on_integers(kind, detail, numbers)
        if kind == "call" and isinstance(detail, Formula) and "/" not in detail.text:
            named = dict(zip(sorted(detail.names), map(float, numbers), strict=True))
            return _Evaluation(self._text, named, False).of(detail.tree)
        if kind == "cast" and math.isfinite(numbers[0]):
            return convert(int(numbers[0]), detail).number
        if kind == "prefix" and detail in "+-":
            return -numbers[0] if detail == "-" else numbers[0]
        raise UndefinedError("gives a real number to an operation on whole numbers")

    def _operated(self, symbol: str, left: Any, right: Any) -> Any:
        if not isinstance(left, float) and not isinstance(right, float):
            if symbol == "/" and self._refuses_whole_division:
                simple = re.fullmatch(r"(\d+)\s*/\s*(.+)", self._text)
                example = f"{simple[1]}.0 / {simple[2]}" if simple else "1.0 / N or (float)M / N"
                raise InputError(f"{quote(self._text)} would divide whole numbers; write it like {example}")
            return _on_integers("chain", (symbol,), [left, right])
        if symbol not in _OPERATORS:
            raise UndefinedError(f"applies {symbol} to a real number")
        result = _OPERATORS[symbol](np.float64(left), np.float64(right))
        return float(result) if symbol in "+-*/" else int(result)


def _on_integers(kind: str, detail: Any, numbers: list[int]) -> int:
    operands = tuple(SyntaxNode("number", Typed(each, LONG)) for each in numbers)
    return int(evaluate_node(SyntaxNode(kind, detail, operands), {}, True).number)
