"""The number and date parsers against Python's own."""

import datetime
import struct
from decimal import Decimal, localcontext

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from scaleprep.formats.text.values import NUMBER, Strings
from scaleprep.kernels import cells, times


def strings(texts):
    return Strings.of(pa.array(texts, pa.string()))


def assert_floats(texts):
    texts = ["0" * 30, *texts]  # Cells near the buffer's start never take the short way.
    read = strings(texts).read(".")
    assert read.having(NUMBER).all()
    np.testing.assert_array_equal(read.floats(), [float(text) for text in texts])


def test_random_floats_are_rounded_correctly():
    values = np.random.default_rng(0).integers(0, 0x7FF << 52, 30_000).view(float).tolist()
    for form in ("{!r}", "{:.15e}", "-{:.18e}", "{:.30e}"):
        assert_floats([form.format(value) for value in values])


@given(
    st.lists(st.from_regex(r"-?[0-9]{0,10}[.,x]?[0-9]{0,21}x?", fullmatch=True), min_size=10),
    st.sampled_from(".,"),
)
def test_the_short_way_for_plain_numbers_changes_nothing(texts, decimal):
    plain, padded = (
        strings(["0" * 30, *(pad + t for t in texts)]).read(decimal) for pad in ("", " ")
    )
    assert (plain.flags.tolist(), plain.bits.tolist()) == (
        padded.flags.tolist(),
        padded.bits.tolist(),
    )


@given(st.floats(0, 1e300), st.integers(15, 60))
def test_numbers_near_a_tie_are_rounded_correctly(value, digits):
    following = struct.unpack(
        "d", struct.pack("q", struct.unpack("q", struct.pack("d", value))[0] + 1)
    )
    with localcontext(prec=800):
        tie = (Decimal(value) + Decimal(following[0])) / 2
    assert_floats([f"{tie:e}", f"{tie:.{digits}e}"])


@given(
    st.lists(
        st.from_regex(r"[-+]?[0-9]{1,25}(\.[0-9]{0,25})?([eE][-+]?[0-9]{1,3})?", fullmatch=True)
    )
)
def test_any_plain_number(texts):
    assert_floats(texts)


@given(st.integers(-(2**63), 2**63 - 1), st.sampled_from(["", ",", "'", " ", "\xa0", "\u202f"]))
def test_integers_are_exact_with_any_thousands_mark(value, mark):
    read = strings([f"{value:,}".replace(",", mark)]).read(".")
    assert (read.having(cells.INTEGER)[0], read.bits[0]) == (True, value)


@given(st.lists(st.text("0123456789+-.eE_x", max_size=9), min_size=20))
def test_nothing_else_passes_for_a_number(texts):
    read = strings(texts).read(".")
    plain = read.having(NUMBER) & ~read.having(cells.COMMA)
    for text, value in zip(np.array(texts)[plain], read.floats()[plain], strict=True):
        assert "_" not in text
        assert float(text) == value


@given(
    st.datetimes(datetime.datetime(1000, 1, 1)),
    st.sampled_from(
        [
            ("%Y-%m-%dT%H:%M:%S.%f", "mdy"),
            ("%Y/%m/%d", "dmy"),
            ("%d.%m.%Y %H:%M", "dmy"),
            ("%m/%d/%Y %I:%M:%S %p", "mdy"),
            ("%d %B %Y", "mdy"),
            ("%b %d, %Y", "dmy"),
            ("%d-%b-%y", "dmy"),
            ("%y-%m-%d", "ymd"),
            ("%Y-%m-%d %H:%M:%S-0930", "ymd"),
        ]
    ),
)
def test_dates_agree_with_strptime(moment, form):
    pattern, order = form
    text = moment.strftime(pattern)
    expected = datetime.datetime.strptime(text, pattern.replace("-0930", "%z"))
    (flags,), (days,), (nanoseconds,) = strings([text]).times(order)
    assert flags & 1 << times.ORDERS.index(order)
    epoch = datetime.datetime(1970, 1, 1, tzinfo=expected.tzinfo and datetime.UTC)
    assert expected - epoch == datetime.timedelta(int(days), microseconds=int(nanoseconds) // 1000)


@given(st.integers(0, 2400), st.integers(0, 14), st.integers(0, 33))
def test_only_real_days_are_dates(year, month, day):
    text = f"{year:04}-{month:02}-{day:02}"
    try:
        real = bool(datetime.date.fromisoformat(text))
    except ValueError:
        real = False
    assert bool(strings([text]).times(None)[0][0]) == real
