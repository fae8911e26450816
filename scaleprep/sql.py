"""SQL expressions that compute on one row and nothing else.

Polars parses and computes them. Left alone it would also read files, aggregate over a block, wrap
small integers and rank NaN above every number. So the text is checked before Polars sees it, and is
cut into parts at each call and divisor, whose results are widened and cleared of NaN.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

import pyarrow as pa

from scaleprep import arrays
from scaleprep.errors import BadValue, ScaleprepError, listing

if TYPE_CHECKING:
    import polars as pl

MOST_TOKENS, MOST_OPERATORS, MOST_DEPTH = 20_000, 200, 30
FUNCTIONS = frozenset(
    """abs cbrt ceil ceiling exp floor ln log10 log1p log2 mod pi pow power round sign sqrt
    trunc acos asin atan atan2 cos cot degrees radians sin tan coalesce greatest if ifnull least
    nullif char_length concat concat_ws ends_with initcap left length lower ltrim octet_length
    position regexp_like replace reverse right rtrim split_part starts_with strpos substr substring
    trim upper date_part extract strftime strptime array_contains array_length cast try_cast
    """.split()  # noqa: SIM905
)
_KEYWORDS = frozenset(
    """and or not in is between like ilike case when then else from for as distinct both leading
    trailing""".split()  # noqa: SIM905
)
_BEYOND_THE_ROW = frozenset(
    """select with over current_date current_time current_timestamp localtime localtimestamp
    """.split()  # noqa: SIM905
)
_TYPED_LITERALS = ("date", "time", "timestamp", "interval")
_TOKEN = re.compile(
    r"""\s+|--[^\n]*|('(?:[^']|'')*'|"(?:[^"]|"")*"|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\w)"""
    r"""|[^\W\d]\w*|::|\|\||<>|[<>!=]=|[-+*/%<>=(),])"""
)
_Role = Literal["value", "divisor", "time"]


@dataclass(frozen=True)
class Expression:
    text: str
    parts: tuple[tuple[str, _Role], ...]
    """Each may use the results of those before it. The last is the whole."""
    inputs: tuple[tuple[str, str], ...]
    """Each column, and what the parts call it."""

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for name, _ in self.inputs))

    def __call__(self, *columns: pa.Array) -> pa.Array:
        """The value for each row, or the place of the first row that has none."""
        try:
            return self._computed(columns)
        except ScaleprepError as error:
            if not len(columns[0]):
                raise
            good, bad, reason = 0, len(columns[0]), error
        while bad - good > 1:
            middle = (good + bad) // 2
            try:
                self._computed([values[good:middle] for values in columns])
                good = middle
            except ScaleprepError as error:
                bad, reason = middle, error
        raise BadValue(str(reason).replace("The", "the", 1), good)

    def _computed(self, columns: Sequence[pa.Array]) -> pa.Array:
        import polars as pl

        with _explained(self.text):
            given = dict(zip(self.columns, map(_series, columns), strict=True))
            frame = pl.DataFrame([given[name].alias(alias) for name, alias in self.inputs])
            for number, (sql, role) in enumerate(self.parts):
                name = f" part {number}"
                result = frame.with_columns(_compiled(sql).alias(name))[name]
                if role == "time" and result.dtype == pl.String:
                    # Polars would guess the format from each block's first value.
                    raise _refusal(self.text, "casts text to a time", "Use STRPTIME(x, format).")
                result = _widened(result)
                if role == "divisor" and result.dtype.is_numeric():
                    result = _without(result.cast(pl.Float64), result == 0)
                frame.insert_column(frame.width, result)
            if result.dtype == pl.Int128:
                result = result.cast(pl.Int64)
            values = result.to_arrow(compat_level=pl.CompatLevel.oldest())
        if values.type == pa.large_string():
            return values.cast(pa.string())
        return values.cast(pa.float64()) if pa.types.is_null(values.type) else values


def _series(values: pa.Array) -> "pl.Series":
    import polars as pl

    values = arrays.decoded(values)
    if pa.types.is_decimal(values.type) or pa.types.is_null(values.type):
        values = arrays.as_numbers(values)
    return _widened(pl.Series(values))


def _widened(values: "pl.Series") -> "pl.Series":
    import polars as pl

    if values.dtype.is_integer():
        return values.cast(pl.Int128 if values.dtype in (pl.UInt64, pl.Int128) else pl.Int64)
    if values.dtype.is_float() or values.dtype.is_decimal():
        values = values.cast(pl.Float64)
        return _without(values, values.is_nan())
    return values


def _without(values: "pl.Series", unwanted: "pl.Series") -> "pl.Series":
    return values.set(unwanted.fill_null(False), None) if unwanted.any() else values


@lru_cache(maxsize=1024)
def _compiled(sql: str) -> "pl.Expr":
    import polars as pl

    # In brackets, a stray word at the end is an error and not an alias.
    return pl.sql_expr(f"({sql})")


@contextmanager
def _explained(text: str) -> Iterator[None]:
    from polars.exceptions import PanicException, PolarsError

    try:
        yield
    except (PolarsError, PanicException, pa.ArrowException) as error:
        reason = re.sub(r" (at Line: .*|in column ' .*?')", "", str(error).split("\n")[0])
        advice = "Correct it, or convert a column with TRY_CAST."
        raise _refusal(text, f"cannot be computed ({reason[:200]})", advice) from None


def _refusal(text: str, problem: str, advice: str) -> ScaleprepError:
    return ScaleprepError(f"The expression {listing([text])} {problem}. {advice}")


@lru_cache(maxsize=1024)
def parse(text: str) -> Expression:
    """Check an expression, and find the columns that it reads."""
    cutter = _Cutter(text)
    cutter.part(cutter.sequence(0))
    if cutter.tokens:
        raise _refusal(text, "closes a bracket that is not open", "Correct it.")
    with _explained(text):
        aliases = [name for sql, _ in cutter.parts for name in _compiled(sql).meta.root_names()]
        if any(_compiled(sql).meta.has_multiple_outputs() for sql, _ in cutter.parts):
            raise _refusal(text, "stands for several columns", "Name each one.")
    inputs = {a: cutter.quoted.get(a, a) for a in aliases if not a.startswith(" part ")}
    if not inputs:
        advice = "Put names in \"double quotes\" and text in 'single quotes'."
        raise _refusal(text, "uses no column", advice)
    return Expression(text, tuple(cutter.parts), tuple((n, a) for a, n in inputs.items()))


class _Cutter:
    """Finds the operands of an expression. How its operators bind is left to Polars."""

    def __init__(self, text: str) -> None:
        self.text, self.tokens = text, _tokens(text)[::-1]
        self.parts: list[tuple[str, _Role]] = []
        self.quoted: dict[str, str] = {}

    def part(self, sql: str, role: _Role = "value") -> str:
        self.parts.append((sql, role))
        return f'" part {len(self.parts) - 1}"'

    @property
    def next(self) -> str:
        return self.tokens[-1].lower() if self.tokens else ""

    def sequence(self, depth: int, *ends: str) -> str:
        items = []
        while self.next not in ("", ")", *ends):
            if self.next == "/":
                items += [self.tokens.pop(), self.part(self.signed(depth), "divisor")]
            else:
                items.append(self.operand(depth))
        return " ".join(items)

    def signed(self, depth: int) -> str:
        signs = []
        while self.next in ("+", "-"):
            signs.append(self.tokens.pop())
        return " ".join([*signs, self.operand(depth)])

    def operand(self, depth: int) -> str:
        sql = self.primary(depth)
        while self.next == "::":
            self.tokens.pop()
            sql = self.cast("cast", sql, self.take())
        return sql

    def primary(self, depth: int) -> str:
        if depth > MOST_DEPTH:
            raise _refusal(self.text, f"nests more than {MOST_DEPTH} deep", "Make it in steps.")
        token = self.take()
        word = token.lower()
        if word == "case":
            return self.part(f"CASE {self.sequence(depth + 1, 'end')} {self.take('end')}")
        if word == "in" and self.next == "(":
            return f"IN {self.take()}{self.sequence(depth + 1)}{self.take(')')}"
        if token == "(":
            inner = self.sequence(depth + 1) + self.take(")")
            return f"({inner}"
        if token[0] == '"':
            # Polars would take some names for patterns.
            alias = f" column {len(self.quoted)}"
            self.quoted[alias] = token[1:-1].replace('""', '"')
            return f'"{alias}"'
        if word in _TYPED_LITERALS and self.next.startswith("'"):
            return f"{token} {self.take()}"
        if token[0].isdigit() or token[0] == ".":
            return token if token.isdigit() or "e" in word else f"{token}e0"
        if self.next == "(" and token.isidentifier() and word not in _KEYWORDS:
            return self.call(word, depth + 1)
        return token

    def call(self, name: str, depth: int) -> str:
        if name not in FUNCTIONS:
            raise _refusal(
                self.text,
                f"calls {name.upper()}, which is not a known function of one row",
                "For totals, use aggregate and join. The functions are "
                f"{', '.join(sorted(FUNCTIONS)).upper()}.",
            )
        self.take("(")
        if name in ("cast", "try_cast"):
            value = self.sequence(depth, "as")
            self.take("as")
            sql = self.cast(name, value, self.take())
        elif name in ("pow", "power"):
            base = self.sequence(depth, ",")
            sql = self.part(f"{name}(CAST({base} AS DOUBLE) {self.sequence(depth)})")
        else:
            sql = self.part(f"{name}({self.sequence(depth)})")
        self.take(")")
        return sql

    def cast(self, name: str, value: str, to: str) -> str:
        if to.lower() in ("date", "time", "timestamp", "datetime") and not value.startswith("'"):
            value = self.part(value, "time")
        to = "BIGINT" if to.lower() in ("int", "integer") else to
        return self.part(f"{name}({value} AS {to})")

    def take(self, expected: str | None = None) -> str:
        if not self.tokens or expected not in (None, self.next):
            lacking = "a value" if expected is None else repr(expected.upper())
            raise _refusal(self.text, f"lacks {lacking}", "Correct it.")
        return self.tokens.pop()


def _tokens(text: str) -> list[str]:
    tokens: list[str] = []
    at = 0
    while at < len(text) and len(tokens) <= MOST_TOKENS:
        if not (found := _TOKEN.match(text, at)):
            advice = 'Close each quote, and put unusual names in "double quotes".'
            raise _refusal(text, f"cannot be read from {text[at : at + 12]!r} on", advice)
        tokens += [found[1]] if found[1] else []
        at = found.end()
    words = [token.lower() for token in tokens]
    for before, word in zip(["(", *words], words, strict=False):
        if word in _BEYOND_THE_ROW or (before == "(" and word in ("from", "table", "values")):
            advice = f'If it is a column, write "{word}".'
            raise _refusal(text, f"uses {word.upper()}, but can compute on one row only", advice)
    # Each operator deepens Polars' tree, which it walks by recursion.
    operators = sum(word in ("and", "or", "not", "is", "when", "::", "||") for word in words)
    operators += sum(word[0] in "+-*/%<>=!" for word in words)
    if len(tokens) > MOST_TOKENS or operators > MOST_OPERATORS:
        problem = f"has more than {MOST_OPERATORS} operators or {MOST_TOKENS:,} words"
        raise _refusal(text, problem, "Make it in steps, or use MapValues.")
    return tokens
