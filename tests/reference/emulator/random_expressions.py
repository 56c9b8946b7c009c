"""Random OpenCL C expressions of a given type. None has a side effect or an undefined result."""

from typing import NamedTuple

INTEGERS = {"char": 1, "uchar": 1, "short": 2, "ushort": 2, "int": 4, "uint": 4, "long": 8, "ulong": 8}
FLOATS = {"half": 2, "float": 4, "double": 8}
SIGNED = {1: "char", 2: "short", 4: "int", 8: "long"}
WIDTHS = (1, 1, 1, 1, 1, 2, 3, 4, 8, 16)
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
DIGITS = "0123456789abcdef"


class Type(NamedTuple):
    base: str
    width: int = 1

    def __str__(self):
        return self.base + (str(self.width) if self.width > 1 else "")

    @property
    def size(self):
        """Of a component, in bytes."""
        return (INTEGERS | FLOATS)[self.base]

    @property
    def signed(self):
        return Type(SIGNED[self.size], self.width)

    @property
    def unsigned(self):
        return Type("u" + SIGNED[self.size], self.width)


UINT = Type("uint")


class Place(NamedTuple):
    """A variable, a field or an element. Each {} in its text stands for any uint."""

    text: str
    type: Type
    is_writable: bool = True


class Expressions:
    def __init__(self, random, has_half):
        self.random, self.places, self.calls = random, [], []
        self.bases = [*INTEGERS, *(each for each in FLOATS if has_half or each != "half")]

    def any_type(self, width=None):
        return Type(self.random.choice(self.bases), width or self.random.choice(WIDTHS))

    def spelt(self, place):
        return place.text.format(*(self.index() for _ in range(place.text.count("{}"))))

    def index(self):
        if self.random.random() < 0.3:
            return f"{self.random.randrange(16)}u"
        return self.random.choice(["h", "(h >> 7)", "(uint)get_local_id(0)", "(uint)get_group_id(0)"])

    def of(self, kind, depth=2):
        if depth <= 0:
            return self._leaf(kind)
        ways = [self._converted, self._chosen, self._swizzled, self._assembled, self._called]
        ways += [self._float] * 5 if kind.base in FLOATS else [self._integer] * 4 + [self._compared]
        ways += [self._reinterpreted]
        return f"(({kind})({self.random.choice(ways)(kind, depth - 1)}))"

    def condition(self, depth=1):
        random = self.random
        if depth and random.random() < 0.4:
            first, second = self.condition(depth - 1), self.condition(depth - 1)
            return f"({first} {random.choice(['&&', '||', '&& !', '|| !'])} {second})"
        if random.random() < 0.5:
            return f"({self.index()} % {random.randint(2, 5)} {random.choice(['==', '!='])} 0)"
        kind = self.any_type(1)
        return f"({self.of(kind, depth)} {random.choice(COMPARISONS)} {self.of(kind, 0)})"

    def literal(self, kind):
        def number():
            if kind.base in FLOATS:
                return f"({kind.base}){self.random.randint(-4000, 4000) / 64}f"
            top = 1 << 8 * kind.size - 1
            edges = [0, 1, top - 1, top, 2 * top - 1, *map(self.random.randrange, (2 * top, 99))]
            return f"({kind.base}){self.random.choice(edges)}UL"

        return f"(({kind})({', '.join(number() for _ in range(self.random.choice([1, kind.width])))}))"

    def bits(self, text, kind):
        """As unsigned integers. Devices differ in the bits of a NaN, so all become 0."""
        if kind.base in FLOATS:
            text = f"({text} == {text} ? {text} : ({kind})0)"
        return f"as_{kind.unsigned}(({kind})({text}))"

    def swizzle(self, width, count, repeats):
        """A suffix that takes `count` components of a vector of `width`."""
        if width == 2 * count and self.random.random() < 0.4:
            return self.random.choice([".lo", ".hi", ".even", ".odd"])
        picks = (self.random.choices if repeats else self.random.sample)(range(width), k=count)
        if width <= 4 and count <= 4 and self.random.random() < 0.5:
            return "." + "".join("xyzw"[each] for each in picks)
        return ".s" + "".join(DIGITS[each] for each in picks)

    def _leaf(self, kind):
        if self.random.random() < 0.15:
            return self.literal(kind)
        alike = [each for each in self.places if each.type.base == kind.base]
        place = self.random.choice(alike if alike and self.random.random() < 0.7 else self.places)
        text, width = self.spelt(place), place.type.width
        if width == 1 and kind.width > 1:
            text = f"(({Type(place.type.base, kind.width)})({text}))"
        elif width != kind.width:
            text += self.swizzle(width, kind.width, True)
        return self._cast(text, Type(place.type.base, kind.width), kind)

    def _cast(self, text, source, kind):
        if source == kind:
            return text
        if source.base in FLOATS and kind.base in INTEGERS:
            least = 0 if kind.base[0] == "u" else -127
            text = f"({text} >= ({source}){least} && {text} < ({source})127 ? {text} : ({source})3)"
        if kind.base == "half" and source.base == "double":
            # Some devices round this twice.
            text = f"convert_{Type('float', kind.width)}({text})"
        return f"(({kind}){text})" if kind.width == 1 else f"convert_{kind}({text})"

    def _converted(self, kind, depth):
        source = self.any_type(kind.width)
        return self._cast(self.of(source, 0 if source.base in FLOATS else depth), source, kind)

    def _chosen(self, kind, depth):
        is_by_component = kind.width > 1 and self.random.random() < 0.6
        condition = self.of(kind.signed, depth) if is_by_component else self.condition(depth)
        return f"{condition} ? {self.of(kind, depth)} : {self.of(kind, depth)}"

    def _swizzled(self, kind, depth):
        source = Type(kind.base, self.random.choice([2, 3, 4, 8, 16]))
        return self.of(source, depth) + self.swizzle(source.width, kind.width, True)

    def _assembled(self, kind, depth):
        parts, left = [], kind.width
        while left:
            width = self.random.choice([each for each in WIDTHS[4:] if left / 4 <= each <= left])
            parts.append(self.of(Type(kind.base, width), depth if width == kind.width else 0))
            left -= width
        return f"({kind})({', '.join(parts)})"

    def _called(self, kind, depth):
        if not self.calls:
            return self._leaf(kind)
        return self._cast(self.random.choice(self.calls)(depth), UINT, Type(kind.base))

    def _reinterpreted(self, kind, depth):
        """From integers, since the bits of a computed NaN are the device's choice."""
        total = kind.size * kind.width
        sources = [Type(base, total // size) for base, size in INTEGERS.items() if total % size == 0]
        sources = [
            each for each in sources if each.width in WIDTHS and (each.width == 3) == (kind.width == 3)
        ]
        return f"as_{kind}(({(source := self.random.choice(sources))})({self.of(source, depth)}))"

    def _compared(self, kind, depth):
        sizes = INTEGERS | FLOATS
        base = self.random.choice(
            [each for each in self.bases if kind.width == 1 or sizes[each] == kind.size]
        )
        operator = self.random.choice([*COMPARISONS, "&&", "||"])
        source = Type(base, kind.width)
        text = f"({self.of(source, depth)} {operator} {self.of(source, depth)})"
        return text if kind.width == 1 else f"as_{kind}({text})"

    def _float(self, kind, depth):
        a, b = self.of(kind, depth), self.of(kind, depth)
        return self.random.choice([f"{a} + {b}", f"{a} - {b}", f"{a} * {b}", f"{a} / {b}", f"-{a}"])

    def _integer(self, kind, depth):
        a, b = self.of(kind, depth), self.of(kind, depth)
        operator = self.random.choice([*"+-*/%&|^~!", "<<", ">>"])
        if operator == "~":
            return f"~{a}"
        if operator == "!":
            return f"!{a}" if kind.width == 1 else f"as_{kind}(!{a})"
        if operator in "/%":
            # Neither 0 nor -1.
            sign = self.random.choice(["", "-"])
            return f"{a} {operator} ({kind})({sign}(({b} & ({kind})63) + ({kind})2))"
        if operator not in ("+", "-", "*", "<<"):
            return f"{a} {operator} {b}"
        # Only unsigned arithmetic may wrap, and a narrow scalar would be promoted to int.
        if kind.width == 1:
            return f"({'ulong' if kind.size == 8 else 'uint'}){a} {operator} ({kind.unsigned}){b}"
        return f"as_{kind}(as_{kind.unsigned}({a}) {operator} as_{kind.unsigned}({b}))"
