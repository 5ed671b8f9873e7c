"""Reads JSON so that no number loses a digit: one that a double would alter becomes text."""

import json
import re
from decimal import Decimal
from typing import Any

from pydantic_core import from_json

_NOISE = Decimal("1e-9")
_AS_ZEROS = bytes.maketrans(b"123456789.E", b"0000000000e")
_TOO_MANY_DIGITS = b"0" * 16
_IN_A_NUMBER = re.compile(rb"[:,\[\s]0(?:0{15}|0{0,14}e000)")
"""Most UUIDs pass the quick look, but are not where a number could begin."""


def load(body: bytes) -> Any:
    """Raises ValueError, for NaN too."""
    value = from_json(body, allow_inf_nan=False)  # stricter about depth and text than `json` is
    return reread(body) if may_be_altered(body) else value


def may_be_altered(body: bytes) -> bool:
    """A quick look for a long run of digits, or an exponent near the end of a double's range."""
    plain = body.translate(_AS_ZEROS, b"+-")
    suspect = _TOO_MANY_DIGITS in plain or b"0e000" in plain
    return suspect and _IN_A_NUMBER.search(b" " + plain) is not None


def reread(body: bytes) -> Any:
    """For a body that is known to be valid."""
    return _DECODER.decode(body.decode())


def _number(written: str) -> float | str:
    """Some producers print every double with 17 digits, and mean 19.99 by 19.989999999999998."""
    value = float(written)
    try:
        meant, kept = Decimal(written), Decimal(repr(value))
        if kept == meant or (abs(kept - meant) < _NOISE and Decimal(f"{value:.17g}") == meant):
            return value
    except ArithmeticError:
        pass
    return written


_DECODER = json.JSONDecoder(parse_float=_number)
