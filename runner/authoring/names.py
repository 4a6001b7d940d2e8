"""Guesses which words are people's names, from context and Faker's lists of names and places."""

import pkgutil
import re
import unicodedata
import zoneinfo
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import groupby, pairwise
from pathlib import Path

# An accent may be a character of its own, and an apostrophe may be curly.
_LETTERS = r"[^\W\d_](?:[^\W\d_]|[\u0300-\u036f])*"
_WORD = re.compile(rf"(?<![\w<@]){_LETTERS}(?:['\u2019-](?!s\b){_LETTERS})*(?![\w@])")
_BEFORE_A_NAME = re.compile(
    r"\b(?:with|for|from|to|and|by|ask|tell|invite|e?mail|call|meet|cc|dear|hi|hello|thanks"
    r"|regards|am|i'm|is|named|mrs?|ms|dr|prof)[,.:]?\s+$",
    re.IGNORECASE,
)
_INTRODUCTION = re.compile(r"\b(?:name is|name's|named|mrs?\.?|ms\.?|dr\.?)\s+$", re.IGNORECASE)
_PLACE = re.compile(
    r"(?:san|santa|sao|los|las|new|saint|fort|port|lake|mount|north|south|east|west) .*"
    r"|.* (?:city|street|road|avenue|square|airport|station|hotel|inn|inc|ltd|gmbh|airlines)"
)
_GOING = re.compile(
    r"\b(?:(?:in|at|near) |(?:fl[iye]|train|taxi|trip|travel|drove)[^.!?]* (?:to|from) )$",
    re.IGNORECASE,
)
# The languages of the lists. More would make more ordinary English words look like names.
_LOCALES = re.compile(r"(?:en|es|pt|fr|de|it|nl|pl|sv|tr)(?:_\w+)?")


def find_names(text: str, *, is_a_person: bool = False) -> Iterator[str]:
    """Errs on the side of a name. `is_a_person` is for a field such as `customer`."""
    words = [word for word in _WORD.finditer(text) if _plain(word[0]) not in _not_names()]
    for run in _runs(text, words):
        if is_a_person and run[0].start() == 0 and run[-1].end() == len(text) and len(run) < 5:
            yield text
            continue
        for capitalised, group in groupby(run, key=lambda word: _is_capitalised(word[0])):
            part = list(group)
            yield from _capitalised(text, part) if capitalised else _listed(text, part)


def is_common_word(word: str) -> bool:
    return _plain(word) in _common_words()


def is_listed_name(word: str) -> bool:
    return _plain(word) in _given_names() or _plain(word) in _surnames()


def _runs(text: str, words: list[re.Match[str]]) -> list[list[re.Match[str]]]:
    runs: list[list[re.Match[str]]] = []
    for word in words:
        if runs and text[runs[-1][-1].end() : word.start()] in (" ", "\xa0"):
            runs[-1].append(word)
        else:
            runs.append([word])
    return runs


def _is_capitalised(word: str) -> bool:
    return word[0].isupper() and not word.isupper()


def _capitalised(text: str, run: list[re.Match[str]]) -> Iterator[str]:
    start, end = run[0].start(), run[-1].end()
    name, before = text[start:end], text[max(0, start - 12) : start]
    plain = _plain(name)
    is_given, is_place = plain in _given_names(), _is_place(plain)
    # Paris and Victoria are people too, unless the sentence is about going there.
    is_somewhere = is_place and (not is_given or _GOING.search(text[max(0, start - 60) : start]))
    is_title = all(is_common_word(word[0]) for word in run) and not is_listed_name(run[0][0])
    has_cue = (
        len(run) > 1 or text.startswith(("'s", "\u2019s"), end) or _BEFORE_A_NAME.search(before)
    )
    # A capital at the start of a sentence says nothing, as in "Grant access" or "Bill them".
    is_inside = is_given and not is_place and re.search(r"[^\s.!?:\"]\s+$", before)
    if _INTRODUCTION.search(before) or ((has_cue or is_inside) and not (is_somewhere or is_title)):
        yield name


def _listed(text: str, run: list[re.Match[str]]) -> Iterator[str]:
    """Without capitals to go by, it takes a known given name and a known surname, or a title."""
    for first, second in pairwise(run):
        name = text[first.start() : second.end()]
        is_known = _plain(first[0]) in _given_names() and _plain(second[0]) in _surnames()
        is_prose = is_common_word(first[0]) and is_common_word(second[0])
        if is_known and not is_prose and not _is_place(_plain(name)):
            yield name
    for word in run:
        if _INTRODUCTION.search(text[max(0, word.start() - 12) : word.start()]):
            yield from () if is_common_word(word[0]) else [word[0]]


def _is_place(name: str) -> bool:
    return name in _places() or bool(_PLACE.fullmatch(name))


def _plain(name: str) -> str:
    """In lower case and without accents, which people often leave out."""
    letters = unicodedata.normalize("NFKD", name.casefold().replace("\u2019", "'"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@cache
def _not_names() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("not_names.txt").read_text().split())


@cache
def _given_names() -> frozenset[str]:
    return _from_faker("person", "first_names", "first_names_female", "first_names_male")


@cache
def _surnames() -> frozenset[str]:
    return _from_faker("person", "last_names")


@cache
def _common_words() -> frozenset[str]:
    return _from_faker("lorem", "word_list", "parts_of_speech", locales=re.compile("en_US"))


@cache
def _places() -> frozenset[str]:
    zones = (zone.rpartition("/")[2].replace("_", " ") for zone in zoneinfo.available_timezones())
    return _from_faker("address", "cities", "states", "countries") | set(map(_plain, zones))


def _from_faker(kind: str, *lists: str, locales: re.Pattern[str] = _LOCALES) -> frozenset[str]:
    package, found = import_module(f"faker.providers.{kind}"), list[object]()
    for module in pkgutil.iter_modules(package.__path__):
        if locales.fullmatch(module.name):
            provider = import_module(f"{package.__name__}.{module.name}").Provider
            for words in (vars(provider).get(name) for name in lists):
                if isinstance(words, (tuple, list, dict)):
                    found += words
                # A dictionary holds either words with their weights, or lists of words.
                if isinstance(words, dict):
                    found += (w for own in words.values() if isinstance(own, tuple) for w in own)
    return frozenset(_plain(word) for word in set(found) if isinstance(word, str))
