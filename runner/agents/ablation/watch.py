"""Notices whether a file's text reaches the model."""

import json
import re
from collections.abc import Iterable

# Agents show a skill's front matter whether or not it is loaded, and may drop comments.
_NOT_BODY = re.compile(r"\A\W*?---\s*\n.*?\n---|<!--.{0,10000}?-->", re.DOTALL)
# A stretch of one line that no agent escapes or renumbers.
_PLAIN = re.compile(r"""[^\x00-\x1f"'\\<>&\ufeff]{4,80}""")
_SAMPLES = 8


class TextWatch:
    def __init__(self, task_text: str) -> None:
        self._task_text = task_text
        self._samples: dict[str, list[list[str]]] = {}
        self.reached: dict[str, bool] = {}

    def add(self, name: str, files: Iterable[bytes]) -> None:
        """`name` is reached once any of these files is."""
        self.reached[name] = False
        self._samples[name] = [samples for data in files if (samples := self._sampled(data))]

    @property
    def waiting(self) -> bool:
        return not all(self.reached.values())

    def see(self, prompt: str) -> None:
        """`prompt` may be JSON, and may hold a tool's output that is JSON itself."""

        def shown(sample: str) -> bool:
            return sample in prompt or json.dumps(json.dumps(sample)[1:-1])[1:-1] in prompt

        for name, files in self._samples.items():
            self.reached[name] = self.reached[name] or any(
                2 * sum(map(shown, samples)) >= len(samples) for samples in files
            )

    def _sampled(self, data: bytes) -> list[str]:
        """The longest stretches, which are the least likely to be in a prompt by chance."""
        body = _NOT_BODY.sub("", data[: 2**15].decode(errors="replace"))
        stretches = dict.fromkeys(filter(None, map(str.strip, _PLAIN.findall(body))))
        own = sorted((s for s in stretches if s not in self._task_text), key=len, reverse=True)
        return [sample for sample in own[:_SAMPLES] if 2 * len(sample) >= len(own[0])]
