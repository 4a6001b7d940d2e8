"""Reading an agent's shell script as the commands that it runs, without running it."""

import re
import shlex
from contextlib import suppress

MAX_PARSED = 20_000
MAX_NESTED_SHELLS = 3

_SEPARATORS = ";&|()`\n"
_HEREDOC = re.compile(r"<<-? ?(['\"]?)(\w+)\1([^\n]*)\n(.*?)(?:^[ \t]*\2$|\Z)", re.DOTALL | re.M)
_COMMENT_LINE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_INLINE_SCRIPT = re.compile(r"-[a-z]*c[a-z]*$|<<")
# What may stand before a program: assignments, shell keywords, wrappers and their options.
_PREFIX = re.compile(
    r"\w+=.*|-.*|\d+[smh]?|[!{]|if|then|else|elif|do|while|until"
    r"|sudo|env|timeout|time|nice|nohup|xargs|exec|uv",
    re.DOTALL,
)


def simple_commands(script: str, depth: int = 0) -> list[list[str]]:
    """Each command's words, from its program's bare name on. A here-document is one last word."""
    script = _HEREDOC.sub(lambda m: f" {shlex.quote('<<' + m[4])}{m[3]}\n", script[:MAX_PARSED])
    script = _COMMENT_LINE.sub("", script).replace("\\\n", " ")
    lexer = shlex.shlex(script, posix=True, punctuation_chars=_SEPARATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    split: list[list[str]] = [[]]
    with suppress(ValueError):  # After an unclosed quote, the commands before it still count.
        for word in lexer:
            if word and not word.strip(_SEPARATORS):
                split.append([])
            elif split[-1]:
                split[-1].append(word)
            elif not _PREFIX.fullmatch(word):
                split[-1].append(word.rpartition("/")[2])
    commands = []
    for words in filter(None, split):
        inline = words[0] == "eval" or any(map(_INLINE_SCRIPT.match, words))
        if words[0] in ("sh", "bash", "zsh", "eval") and inline and depth < MAX_NESTED_SHELLS:
            for argument in words[1:]:
                commands += simple_commands(argument.removeprefix("<<"), depth + 1)
        else:
            commands.append(words)
    return commands
