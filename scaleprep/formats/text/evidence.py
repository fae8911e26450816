"""What the cells of a column show about its kind. It merges, so every row has its say."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scaleprep import arrays
from scaleprep.formats.text.values import NUMBER, Mask, Read, Strings
from scaleprep.kernels import cells as k
from scaleprep.kernels import times
from scaleprep.schema import Value

MOST_EXAMPLES = 11
AMBIGUOUS = k.POINT_AND_THREE | k.COMMA_AND_THREE
_AMOUNT = (
    r"^\s*([-+(]?[$€£¥] ?[-(]?\d[\d.,]*\)?|[-+]?\d[\d.,]*[ \x{a0}]?[%$€£¥]"
    r"|\(\d[\d.,]*\)|\d[\d.,]*-)\s*$"
)


@dataclass(frozen=True)
class Evidence:
    """Counts of cells that are not missing, by what they are, with what their spellings show."""

    numbers: int = 0
    truths: int = 0
    dates: int = 0
    others: int = 0
    quoted_blanks: int = 0
    number_flags: int = 0
    date_flags: int = 0
    """The flags of any date, with the orders that fit inverted: those that some date rules out."""
    words: frozenset[str] = frozenset()
    """The spellings of NA and its like."""
    examples: tuple[str, ...] = ()
    """The first few, in sorted order, of the cells that are neither numbers nor dates."""
    code_lengths: frozenset[int] = frozenset()
    """The length of text that is all capitals and digits, or zero for any other text."""
    all_amounts: bool = True
    """Every other cell is a number with a currency or percent sign, or in brackets."""

    @property
    def values(self) -> int:
        return self.numbers + self.truths + self.dates + self.others

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            self.numbers + other.numbers,
            self.truths + other.truths,
            self.dates + other.dates,
            self.others + other.others,
            self.quoted_blanks + other.quoted_blanks,
            self.number_flags | other.number_flags,
            self.date_flags | other.date_flags,
            self.words | other.words,
            tuple(sorted({*self.examples, *other.examples})[:MOST_EXAMPLES]),
            self.code_lengths | other.code_lengths,
            self.all_amounts and other.all_amounts,
        )


def of_numbers(read: Read, missing: Sequence[Value]) -> tuple[Evidence, pa.Array]:
    """The evidence and the values of cells that are all numbers or missing."""
    seen = int(np.bitwise_or.reduce(read.flags))
    valid, flags, words, quoted_blanks = None, seen, frozenset[str](), 0
    if missing or seen & (k.BLANK | k.WORD):
        listed = read.equal_to_any(missing) if missing else False
        present = read.having(NUMBER) & np.logical_not(listed)
        valid = arrays.bitmap(present)
        if missing:
            flags = _flags_of(read, present) | seen & AMBIGUOUS
        if seen & k.WORD:
            words = read.words(~present)
        if seen & k.LITERAL:
            quoted_blanks = int(read.having(k.LITERAL).sum())
    values = arrays.wrap(read.floats() if seen & k.FLOAT else read.bits, valid)
    numbers = len(values) - values.null_count
    return Evidence(numbers, quoted_blanks=quoted_blanks, number_flags=flags, words=words), values


def of_text(encoded: pa.DictionaryArray, decimal: str, missing: Sequence[Value]) -> Evidence:
    """The evidence of any cells, looking at each distinct one once."""
    strings = Strings.of(encoded.dictionary)
    read = strings.read(decimal)
    counts = np.bincount(arrays.view(encoded.indices.drop_null()), minlength=len(read.flags))
    used = (counts > 0) & ~strings.among(missing, read)
    numbers, truths = used & read.having(NUMBER), used & read.having(k.TRUTH)
    rest = used & ~read.having(NUMBER | k.TRUTH | k.BLANK | k.WORD)
    date_flags = (
        np.where(rest, strings.times(None)[0], 0) if rest.any() else np.zeros(len(rest), int)
    )
    dates = date_flags != 0
    others = strings.text().filter(arrays.wrap(rest & ~dates))
    examples = others.take(pc.bottom_k_unstable(others, MOST_EXAMPLES)) if len(others) else others
    return Evidence(
        int(counts[numbers].sum()),
        int(counts[truths].sum()),
        int(counts[dates].sum()),
        int(counts[rest & ~dates].sum()),
        int(counts[used & (read.flags == k.BLANK | k.LITERAL)].sum()),
        _flags_of(read, numbers),
        int(np.bitwise_or.reduce(date_flags[dates] ^ times.ANY_ORDER)),
        read.words(used),
        tuple(sorted({example[:100] for example in examples.to_pylist()})),
        _code_lengths(others),
        _all_match(others[:1], _AMOUNT) and _all_match(others, _AMOUNT),
    )


def _flags_of(read: Read, which: Mask) -> int:
    return int(np.bitwise_or.reduce(read.flags[which]))


def _code_lengths(text: pa.Array) -> frozenset[int]:
    if not len(text):
        return frozenset()
    shortest, longest = pc.min_max(pc.binary_length(text)).as_py().values()
    alike = shortest == longest <= 4 and _all_match(text, "^[A-Z0-9]+$")
    return frozenset([shortest if alike else 0])


def _all_match(text: pa.Array, pattern: str) -> bool:
    return not len(text) or not pc.match_substring_regex(text, pattern).false_count
