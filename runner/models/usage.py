"""What one model call used."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    """None means not reported.

    `prompt` includes the tokens read from the cache and written to it, and `completion` includes
    the reasoning. Everything that the price depends on is here, so a call can be priced again.
    """

    prompt: int | None
    completion: int | None
    cached: int | None = None
    cost: float | None = None
    written: int = 0
    # The name of the model whose prices apply.
    model: str | None = None
    # The part of `written` that is kept for an hour, which costs more.
    written_for_an_hour: int = 0
    reasoning: int | None = None
    # The service tier or speed, such as priority, flex or fast.
    tier: str | None = None
    # The dollars that the provider itself says it charged.
    billed: float | None = None
    # The counts were worked out from the lengths of the texts.
    estimated: bool = False
    # The call timed out or broke off, and brought no reply.
    lost: bool = False
    # The call went to an outside agent's side model.
    side: bool = False

    @property
    def tokens(self) -> int:
        return (self.prompt or 0) + (self.completion or 0)

    @property
    def served(self) -> bool:
        """Whether it stands for a reply from the agent's main model."""
        return not (self.estimated or self.lost or self.side)

    @property
    def cache_counts(self) -> tuple[int, int, int]:
        """The tokens read, written, and written for an hour, kept within the prompt's count."""
        read = min(self.cached or 0, self.prompt or 0)
        written = min(self.written, (self.prompt or 0) - read)
        return read, written, min(self.written_for_an_hour, written)

    @property
    def is_sound(self) -> bool:
        """Whether what a server reported can be counts at all."""
        counts = (self.prompt, self.completion, self.written, self.written_for_an_hour)
        given = (*counts, self.cached or 0, self.reasoning or 0)
        return (
            all(type(count) is int and 0 <= count < 2**40 for count in given)
            and isinstance(self.tier or "", str)
            and 0 <= (self.billed or 0) < 1e6
        )
