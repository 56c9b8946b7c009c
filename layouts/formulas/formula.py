"""Integer expressions of OpenCL C, parsed and evaluated without `eval`.

>>> [formula.evaluate({"F": 17, "X": 5}) for formula in Formula.parse_list("X / 2, align(F, 16), -7 / 2")]
[2, 32, -3]
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from clref.layouts.errors import InputError, quote, unknown
from clref.layouts.formulas.c_integers import (
    C_TYPES,
    INT,
    LONG,
    UINT,
    ULONG,
    CType,
    Typed,
    UndefinedError,
    convert,
    operate,
    select,
    within_24_bits,
)

MAX_LENGTH = 8192
MAX_NESTING = 100
"""Brackets, calls, prefix operators and operands of tighter operators each count as one level."""


class Function(NamedTuple):
    """A function that formulas may call. It gets ints or arrays, and its result has their common type."""

    arity: int
    compute: Callable[..., Any]


Functions = Mapping[str, Function | str]
"""A text is a formula over the arguments a, b and c, as a macro would be."""


def _next_power_of_2(value: Any) -> Any:
    """The least power of two that is at least the value."""
    powers = np.frompyfunc(lambda each: 1 << max(int(each) - 1, 0).bit_length(), 1, 1)
    return powers(value)


_CEIL_DIV = "(a + b - 1) / b"
_LOWER_CASE: dict[str, Function | str] = {
    "next_power_of_2": Function(1, _next_power_of_2),
    **dict.fromkeys(("align", "round_up"), f"{_CEIL_DIV} * b"),
    **{"ceil_div": _CEIL_DIV, "min": "a < b ? a : b", "max": "a > b ? a : b", "abs": "a < 0 ? 0u - a : a"},
    **{"clamp": "a < b ? b : a > c ? c : a", "mul24": "a * b", "mad24": "a * b + c"},
}
_OF_24_BITS = ("mul24", "mad24")
FUNCTIONS: Functions = _LOWER_CASE | {name.upper(): body for name, body in _LOWER_CASE.items()}

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols.split()}
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_LITERAL = re.compile(r"(0x[0-9a-f]{1,20}|0[0-7]{0,24}|[1-9][0-9]{0,20})(u?l{0,2}|l{1,2}u)", re.I | re.A)
_TYPE_NAMES = {
    **C_TYPES,
    **{f"{'u' if kind.unsigned else ''}int{kind.bits}_t": kind for kind in C_TYPES.values()},
    **{"size_t": ULONG, "ptrdiff_t": LONG, "": INT, "long int": LONG, "long long": LONG},
    "short int": C_TYPES["short"],
}
_QUALIFIERS = ("const", "signed", "unsigned")


class SyntaxNode(NamedTuple):
    kind: str
    detail: Any
    operands: tuple["SyntaxNode", ...] = ()


@dataclass(frozen=True)
class Formula:
    """One expression: arithmetic, comparisons, logic, bit operators, `?:`, casts and calls."""

    text: str
    names: frozenset[str]
    """The variables that it uses."""
    tree: SyntaxNode = field(repr=False, compare=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        formulas = cls.parse_list(text)
        if len(formulas) > 1:
            raise InputError(f"{quote(text)} holds {len(formulas)} formulas; give one")
        return formulas[0]

    @classmethod
    def parse_list(cls, text: str) -> tuple[Self, ...]:
        """The formulas of a comma-separated list."""
        return tuple(cls(*parts) for parts in FormulaParser(text).read_list())

    def evaluate(self, values: Mapping[str, Any], type: str = "long") -> Any:
        """The value for variables of the C type `type`: an int or, if a variable in use is one, an array.

        Unsigned arithmetic wraps. What C leaves undefined raises `UndefinedError`, an `InputError`.
        """
        self.require(values)
        if type not in C_TYPES:
            raise unknown("integer type", type, C_TYPES)
        variables = {name: convert(_integer(name, values[name]), C_TYPES[type]) for name in self.names}
        try:
            return evaluate_node(self.tree, variables, True).number
        except UndefinedError as error:
            raise self._in_context(error, {name: each.number for name, each in variables.items()}) from None

    def _in_context(self, error: UndefinedError, values: Mapping[str, Any]) -> UndefinedError:
        given = [f"{name}={values[name]}" for name in sorted(self.names) if np.isscalar(values[name])]
        return UndefinedError(f"{quote(self.text)} {error}" + (f" for {', '.join(given)}" if given else ""))

    def blocks(self) -> Iterator[tuple[str, int]]:
        """Each name with a number that it is cut into, as in X / 4, (X + 3) / 4, X % 4 and align(X, 4)."""
        waiting = [self.tree]
        while waiting:
            kind, detail, operands = waiting.pop()
            waiting += operands
            is_cut = [symbol in "/%" for symbol in detail] if kind == "chain" else [kind == "call"]
            for cuts, left, right in zip(is_cut, operands, operands[1:], strict=False):
                named = left.operands[0] if left.detail == ("+",) else left
                if cuts and (named.kind, right.kind) == ("name", "number"):
                    yield named.detail, right.detail.number

    def require(self, known: Iterable[str]) -> None:
        if missing := self.names.difference(known):
            raise InputError(f"in the formula {quote(self.text)}: {unknown('name', min(missing), known)}")

    def __str__(self) -> str:
        return self.text


def _integer(name: str, value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "biu":
        return value
    if isinstance(value, int) or (isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "biu"):
        return int(value)
    raise InputError(f"{name} is {quote(value)}; a formula takes whole numbers")


class FormulaParser:
    token_pattern = re.compile(
        r"\s+|\\\r?\n|//.*|/\*(?s:.*?)\*/|([\w.]+|<<|>>|[<>=!]=|&&|\|\||\+\+|--|/\*|\S)"
    )
    functions = FUNCTIONS

    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or len(text) > MAX_LENGTH:
            raise InputError(f"{quote(text)} is no formula; give a text of at most {MAX_LENGTH} characters")
        self.text = text
        self.tokens = [(match[1], match.start()) for match in self.token_pattern.finditer(text) if match[1]]
        self.tokens.append(("", len(text)))
        self.place = 0
        self.names: set[str] = set()

    def read_list(self) -> list[tuple[str, frozenset[str], SyntaxNode]]:
        found: list[tuple[str, frozenset[str], SyntaxNode]] = []
        while not found or self.accept(","):
            self.names, start = set(), self.tokens[self.place][1]
            tree = self.conditional(0)
            found.append((self.text[start : self.tokens[self.place][1]].strip(), frozenset(self.names), tree))
        self.accept(";")
        if self.token:
            self.fail("an operator")
        return found

    @property
    def token(self) -> str:
        return self.tokens[self.place][0]

    def take(self) -> str:
        self.place += 1
        return self.tokens[self.place - 1][0]

    def accept(self, token: str) -> bool:
        return self.token == token and bool(self.take())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.fail(repr(token))

    def fail(self, wanted: str) -> NoReturn:
        token, column = self.tokens[self.place]
        found = f"has {quote(token)} at column {column + 1}" if token else "ends"
        raise InputError(f"the formula {quote(self.text)} {found}, where {wanted} must come")

    def conditional(self, depth: int) -> SyntaxNode:
        condition = self.binary(0, depth)
        if not self.accept("?"):
            return condition
        if_true = self.conditional(depth + 1)
        self.expect(":")
        return SyntaxNode("?", None, (condition, if_true, self.conditional(depth + 1)))

    def binary(self, least: int, depth: int) -> SyntaxNode:
        """A flat chain, applied from the left, so that a long sum needs no deep recursion."""
        operands, symbols = [self.unary(depth)], []
        while (level := _PRECEDENCE.get(self.token, -1)) >= least:
            symbols.append(self.take())
            operands.append(self.binary(level + 1, depth + 1))
        return SyntaxNode("chain", tuple(symbols), tuple(operands)) if symbols else operands[0]

    def require_depth(self, depth: int) -> None:
        if depth > MAX_NESTING:
            raise InputError(f"the formula {quote(self.text)} nests over {MAX_NESTING} levels; flatten it")

    def unary(self, depth: int) -> SyntaxNode:
        self.require_depth(depth)
        if self.token in ("+", "-", "!", "~"):
            return SyntaxNode("prefix", self.take(), (self.unary(depth + 1),))
        if self.accept("("):
            if kind := self.cast_type():
                return SyntaxNode("cast", kind, (self.unary(depth + 1),))
            inner = self.conditional(depth + 1)
            self.expect(")")
            return inner
        if not _NAME.fullmatch(self.token):
            return SyntaxNode("number", self.literal())
        name = self.take()
        if self.accept("("):
            return self.call(name, depth + 1)
        self.names.add(name)
        return SyntaxNode("name", name)

    def cast_type(self) -> CType | None:
        words = []
        while self.token and (self.token in _TYPE_NAMES or self.token in _QUALIFIERS):
            words.append(self.take())
        if not words:
            return None
        kind = _TYPE_NAMES.get(" ".join(word for word in words if word not in _QUALIFIERS))
        if kind is None:
            raise unknown("integer type", " ".join(words), C_TYPES)
        self.expect(")")
        return C_TYPES["u" + kind.name.removeprefix("u")] if "unsigned" in words else kind

    def literal(self) -> Typed:
        if not (match := _LITERAL.fullmatch(self.token)):
            self.fail("a whole number, a name or a bracket")
        digits, suffix = match[1].lower(), match[2].lower()
        base = 16 if "x" in digits else 8 if digits[0] == "0" else 10
        number = int(digits, base)
        kinds = (LONG, ULONG) if "l" in suffix else (INT, UINT, LONG, ULONG)
        for kind in kinds:
            allowed = kind.unsigned if "u" in suffix else base != 10 or not kind.unsigned
            if allowed and number <= kind.most:
                self.take()
                return Typed(number, kind)
        self.fail("a number that fits in 64 bits")

    def call(self, name: str, depth: int) -> SyntaxNode:
        if name not in self.functions:
            known = [each for each in self.functions if each.islower() or each.lower() not in self.functions]
            raise InputError(f"in the formula {quote(self.text)}: {unknown('function', name, known)}")
        arguments: list[SyntaxNode] = []
        while not self.accept(")"):
            if arguments and not self.accept(","):
                self.fail("',' or ')'")
            arguments.append(self.conditional(depth))
        given = self.functions[name]
        function = Formula.parse(given) if isinstance(given, str) else given
        arity = len(function.names) if isinstance(function, Formula) else function.arity
        if len(arguments) != arity:
            raise InputError(f"in {quote(self.text)}: {name} takes {arity} arguments, not {len(arguments)}")
        if name.lower() in _OF_24_BITS:
            arguments[:2] = [SyntaxNode("24 bits", name, (factor,)) for factor in arguments[:2]]
        return SyntaxNode("call", function, tuple(arguments))


def evaluate_node(node: SyntaxNode, variables: Mapping[str, Typed], live: Any) -> Typed:
    """`live` marks the elements for which C would reach this node, past `&&`, `||` and `?:`."""
    kind, detail, operands = node
    if kind in ("number", "name"):
        return variables[detail] if kind == "name" else Typed(*detail)
    if kind == "call":
        arguments = [evaluate_node(operand, variables, live) for operand in operands]
        if isinstance(detail, Formula):
            return evaluate_node(detail.tree, dict(zip(sorted(detail.names), arguments, strict=True)), live)
        common = max([INT, *(argument.type for argument in arguments)])
        return convert(detail.compute(*(argument.number for argument in arguments)), common)
    value = evaluate_node(operands[0], variables, live)
    if kind == "24 bits":
        return within_24_bits(value, detail, live)
    if kind == "cast":
        return convert(value.number, detail)
    if kind == "prefix":
        symbol, left = {"!": ("==", 0), "~": ("^", -1)}.get(detail, (detail, 0))
        return operate(symbol, Typed(left, INT), value, live)
    if kind == "?":
        if_true = evaluate_node(operands[1], variables, live & (value.number != 0))
        if_false = evaluate_node(operands[2], variables, live & (value.number == 0))
        common = max(INT, if_true.type, if_false.type)
        return convert(select(value.number != 0, if_true.number, if_false.number), common)
    for symbol, operand in zip(detail, operands[1:], strict=True):
        if symbol in ("&&", "||"):
            undecided = (value.number != 0) == (symbol == "&&")
            right = evaluate_node(operand, variables, live & undecided)
            value = convert(select(undecided, right.number != 0, symbol == "||"), INT)
        else:
            value = operate(symbol, value, evaluate_node(operand, variables, live), live)
    return value
