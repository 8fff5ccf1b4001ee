"""The sums and lists that the rules need of a whole window, kept up to date as it grows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from offturn.context.entries import WindowEntry


class Tally(NamedTuple):
    entries: Sequence[WindowEntry] = ()
    """The entries that it has counted."""
    system_tokens: int = 0
    saved_tokens: int = 0
    hidden_tokens: int = 0
    """The size of what the proxy fetched for the model, which the caller never sent."""
    characters: int = 0
    """The text that the entries hold in memory."""
    rules: frozenset[str] = frozenset()
    """The fingerprints of the rules under which their views were made."""
    without_view: tuple[WindowEntry, ...] = ()
    """Those with output that is long enough to shrink, and that nobody has tried to shrink."""
    provider_summaries: tuple[WindowEntry, ...] = ()
    whole_refs: frozenset[str] = frozenset()
    """The refs of the results that the model sees whole, and that a pointer may name."""
    dangling: tuple[WindowEntry, ...] = ()
    """Those that point to a result which the model no longer sees whole."""

    def extended(
        self, entries: Sequence[WindowEntry], is_pinned: Callable[[WindowEntry], bool]
    ) -> "Tally":
        """Returns the tally of `entries`, which begin with those that this one has counted."""
        if not (new := entries[len(self.entries) :]):
            return self
        refs = [ref for each in new if not is_pinned(each) for ref in each.whole_refs]
        whole = self.whole_refs.union(refs) if refs else self.whole_refs
        system, saved, characters = self.system_tokens, self.saved_tokens, self.characters
        hidden = self.hidden_tokens
        rules, without_view, summaries, dangling = set(), [], [], []
        for each in new:
            system += each.tokens if each.is_system else 0
            saved += each.saved_tokens
            hidden += each.tokens + each.saved_tokens - each.sent_tokens
            characters += _characters(each.message.raw)
            characters += sum([len(view.text) for view in each.view.results.values()])
            if each.view.rules is not None:
                rules.add(each.view.rules)
            elif each.long_output and not is_pinned(each):
                without_view.append(each)
            if each.message.compactions:
                summaries.append(each)
            if not whole.issuperset(each.points_to):
                dangling.append(each)
        return Tally(
            entries=entries,
            system_tokens=system,
            saved_tokens=saved,
            hidden_tokens=hidden,
            characters=characters,
            rules=self.rules | rules,
            without_view=(*self.without_view, *without_view),
            provider_summaries=(*self.provider_summaries, *summaries),
            whole_refs=whole,
            dangling=(*self.dangling, *dangling),
        )


def _characters(value: Any) -> int:
    if isinstance(value, dict):
        return sum(map(_characters, value.values()))
    if isinstance(value, list):
        return sum(map(_characters, value))
    return len(value) if isinstance(value, str) else 8
