"""A judge that needs no key: an entailment model, run in this process by the `judge` extra."""

import re
import threading
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from typing import Any

from fairtrial.errors import InfrastructureError
from fairtrial.imports import hiding
from fairtrial.runner.verifiers.question import Question
from fairtrial.text import last_line

PREFIX = "local/"
DEFAULT_MODEL = f"{PREFIX}MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
HOW_TO_INSTALL = "pip install 'fairtrial[judge]'"
THRESHOLD = 0.5

_WINDOW_TOKENS, _OVERLAP_TOKENS = 512, 96
# The model reads English, so each input is introduced in the words that a question would use.
_TITLES = {"trigger": "The request", "output": "The reply", "followups": "Later requests"}
_QUESTION = re.compile(
    r"(?P<verb>does|did|do|is|was|are|were|has|have|had|can|could|will|would|should) "
    r"(?P<subject>(?:(?:the|this|any|an?) )?(?:\w+'s )?\w+) (?P<rest>.*)\?",
    re.IGNORECASE,
)
# One answer already uses every core, and a tokenizer cannot be shared among threads.
_TURN = threading.Lock()


def is_local(model: str) -> bool:
    return model.startswith(PREFIX)


def is_installed() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


def statement_of(question: Question) -> str:
    """The judge's own `statement`, or else its question with the verb moved behind the subject."""
    if question.statement:
        return question.statement
    text = " ".join(re.sub(r"\s*\(`\w+`\)", "", question.text).split())
    asked = next(each for each in re.split(r"(?<=[.?!]) ", text) if each.endswith("?"))
    if not (parts := _QUESTION.fullmatch(asked)):
        return f"{asked[:-1]}."
    return f"{parts['subject'].capitalize()} {parts['verb'].lower()} {parts['rest']}."


def reply(model: str, question: Question, inputs: Mapping[str, str]) -> str:
    """In the form of a language model's reply. A long text entails what any part of it does."""
    titles = {name: _TITLES.get(name, f"The {name.replace('_', ' ')}") for name in inputs}
    premise = "\n".join(f"{titles[name]}: {' '.join(inputs[name].split())}" for name in inputs)
    statement = statement_of(question)
    with _TURN:
        if isinstance(loaded := _load(model.removeprefix(PREFIX)), str):
            raise InfrastructureError(f"the local judge {model} could not be loaded: {loaded}")
        chance = _entailment(*loaded, premise, statement)
    answer = "yes" if chance > THRESHOLD else "no"
    return f"The chance that the inputs entail {statement!r} is {chance:.3f}.\n{answer}"


@cache
# Triton compiles for GPUs, and once loaded it fills the terminal with warnings at exit.
@hiding("triton")
def _load(name: str) -> tuple[Any, Any, int] | str:
    """The tokenizer, the model and its label for entailment. A failure is remembered as text."""
    if not is_installed():
        return f"it needs {HOW_TO_INSTALL}"
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = transformers.AutoModelForSequenceClassification.from_pretrained(
            name, dtype="float32", use_safetensors=True, trust_remote_code=False
        )
    except (OSError, ValueError) as error:
        return last_line(str(error).partition("\n")[0])
    labels = {label.lower(): index for index, label in model.config.id2label.items()}
    if "entailment" not in labels:
        return f"it is no entailment model, since its labels are {', '.join(labels)}"
    return tokenizer, model, labels["entailment"]


def _entailment(tokenizer: Any, model: Any, label: int, premise: str, statement: str) -> float:
    import torch

    room = _WINDOW_TOKENS - min(len(tokenizer(statement).input_ids), _WINDOW_TOKENS // 2) - 8
    spans = tokenizer(premise, add_special_tokens=False, return_offsets_mapping=True).offset_mapping
    chances = []
    for first in range(0, max(1, len(spans) - _OVERLAP_TOKENS), room - _OVERLAP_TOKENS):
        window = spans[first : first + room]
        part = premise[window[0][0] : window[-1][1]]
        pair = tokenizer(
            part, statement, truncation=True, max_length=_WINDOW_TOKENS, return_tensors="pt"
        )
        with torch.inference_mode():
            chances.append(float(model(**pair).logits.softmax(-1)[0, label]))
    return max(chances)
