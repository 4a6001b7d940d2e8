"""Finds contact details, account numbers and identity numbers, with Presidio's recognizers.

Those used here need no language model, so nothing is downloaded. `names.py` finds people.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from fairtrial.imports import hiding
from fairtrial.runner.authoring.sensitive import Found

_LEAST_SCORE = 0.4
# Most texts have nothing for a recognizer to find, and then Presidio is not even imported.
_WORTH_A_LOOK = re.compile(r"@|\d(?:[^\d\n]{0,4}\d){5}|::|(?:\w\w:){5}|\w{26}")
_RESERVED_DOMAIN = re.compile(r"[@.](?:example(?:\.com|\.org|\.net)?|test|invalid)$", re.IGNORECASE)
# Dates, amounts and order numbers can all be read as some country's phone number.
_DIALLED = re.compile(r"\(?(?:\+|0\d)(?:\D*\d){8}|(?:1\D)?\(?\d{3}\)?\D\d{3}\D\d{4}")
_GROUPS_OF_FOUR = re.compile(r"\d{4}(?:[ -]\d{4}){3}")
# Longer texts are searched in overlapping pieces, which keeps the time in step with the length.
_PIECE, _OVERLAP = 2000, 300


def find_personal_data(text: str, *, examples: bool = False) -> Iterator[Found]:
    """Where two finds overlap, the first and longest stands. `examples` includes example.com."""
    found = [
        Found(kind, piece[each.start : each.end], offset + each.start)
        for offset in range(0, len(text), _PIECE)
        if _WORTH_A_LOOK.search(piece := text[offset : offset + _PIECE + _OVERLAP])
        for kind, recognizer in _recognizers().items()
        for each in recognizer.analyze(piece, recognizer.supported_entities, None)
        if each.score >= _LEAST_SCORE and each.start < _PIECE
    ]
    end = 0
    for each in sorted(found, key=lambda each: (each.start, -len(each.value))):
        if each.start < end or (each.kind == "PHONE" and not _is_phone_number(each, text)):
            continue
        end = each.start + len(each.value)
        if examples or not _RESERVED_DOMAIN.search(each.value):
            yield each


def _is_phone_number(found: Found, text: str) -> bool:
    """A run of digits inside a hash or an id is not."""
    end = found.start + len(found.value)
    neighbours = text[max(0, found.start - 1) : found.start] + text[end : end + 1]
    return bool(_DIALLED.match(found.value)) and not re.search(r"\w", neighbours)


@cache
def _recognizers() -> dict[str, Any]:
    """Numbers with a slip of the keyboard in them are still personal, so some checks are eased."""
    # Presidio loads these if it finds them, which takes many seconds and is of no use here.
    with hiding("torch", "transformers"):
        from presidio_analyzer import predefined_recognizers as presidio
    from presidio_analyzer.predefined_recognizers.generic.iban_patterns import regex_per_country

    email, ssn = presidio.EmailRecognizer(), presidio.UsSsnRecognizer()
    card = presidio.CreditCardRecognizer()
    iban = presidio.IbanRecognizer(regex_flags=re.IGNORECASE)
    passes_luhn = card.validate_result

    def has_iban_form(text: str) -> bool:
        compact = re.sub(r"[ -]", "", text).upper()
        return bool(re.fullmatch(regex_per_country.get(compact[:2], "(?!)"), compact))

    # Presidio's own check of an address would fetch the list of public suffixes.
    email.validate_result = lambda _: True
    ssn.invalidate_result = lambda _: False
    card.validate_result = lambda text: bool(_GROUPS_OF_FOUR.fullmatch(text) or passes_luhn(text))
    iban.validate_result = has_iban_form
    return {
        "EMAIL": email,
        "IBAN": iban,
        "CARD": card,
        "SSN": ssn,
        "NINO": presidio.UkNinoRecognizer(),
        "IP": presidio.IpRecognizer(),
        "WALLET": presidio.CryptoRecognizer(),
        # A number that starts with + is found whatever its country.
        "PHONE": presidio.PhoneRecognizer(supported_regions=("US", "GB", "DE"), leniency=0),
    }
