"""Labels that show as they were written, and stay distinct when shortened."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, count

from .._base.numbers import distinct_values
from .._base.stats import Array
from .._data.features import NO_LEVEL_SET

_LEVEL_CHARACTERS = 22
_CHARACTER_INCHES, _USUAL_CHARACTERS = 0.07, 12  # of a tick label


def shorten(labels: Sequence[str], n_characters: int) -> list[str]:
    """Return the labels on one line each, cut with "…" to about ``n_characters``.

    A long label loses its middle. Where several would then look alike, each keeps its
    start and the place at which they begin to differ. The results are distinct wherever
    the lines are, if need be by a " (2)".
    """
    lines = [" ".join(label.splitlines()) for label in labels]
    tail = n_characters // 2
    head = n_characters - tail - 1
    alike: dict[str, list[str]] = {}
    for line in dict.fromkeys(lines):
        cut = line if len(line) <= n_characters else f"{line[:head]}…{line[-tail:]}"
        alike.setdefault(cut, []).append(line)
    short: dict[str, str] = {}
    for cut, group in alike.items():
        places = enumerate(zip(*group, strict=False))
        shared = next((i for i, at in places if len(set(at)) > 1), min(map(len, group)))
        start = max(head, shared - tail // 3)
        for line in group:
            differing = f"{line[:head]}…{line[start : start + tail]}…"
            short[line] = cut if len(group) == 1 else differing
    short = dict(zip(short, distinct(list(short.values())), strict=True))
    return [short[line] for line in lines]


def visible(text: str) -> str:
    """Return the text as it is, unless a reader could not see all of it.

    Then it is "(empty)", "(2 spaces)", or quoted, as for a blank at either end.
    """
    if not text.strip(" "):
        return f"({len(text)} space{'s' * (len(text) > 1)})" if text else "(empty)"
    ends = text[0] + text[-1]
    return text if ends.isprintable() and " " not in ends else repr(text)


def distinct(labels: Sequence[str]) -> list[str]:
    """Return the labels, with " (2)", " (3)" and so on after those that repeat."""
    seen: dict[str, None] = {}
    for label in labels:
        copies = (f"{label} ({n})" for n in count(2))
        seen[next(text for text in chain([label], copies) if text not in seen)] = None
    return list(seen)


def level_labels(name: str, levels: Array) -> list[str]:
    """Return a short, distinct text for each level of the feature ``name``.

    If all start with ``name`` and "_", as one-hot columns do, they lose that.
    """
    uses = Counter(map(str, levels))
    labels = [  # the text "1" is quoted beside the number 1
        repr(str(level)) if isinstance(level, str) and uses[level] > 1 else str(level)
        for level in levels
    ]
    if levels.dtype.kind == "M":
        labels = distinct_values(levels)
    prefix = f"{name}_"
    if all(s.startswith(prefix) or s == NO_LEVEL_SET for s in labels):
        labels = [label.removeprefix(prefix) for label in labels]
    return shorten([visible(label) for label in labels], _LEVEL_CHARACTERS)


def with_notes(text: str, *notes: str | None) -> str:
    """Return a text, followed in brackets by those of ``notes`` that are not empty."""
    return f"{text} ({', '.join(filter(None, notes))})" if any(notes) else text


def names_width(names: Sequence[str], usual: int = _USUAL_CHARACTERS) -> float:
    """Return the inches by which the longest line exceeds ``usual`` characters."""
    lengths = (len(line) for name in names for line in name.splitlines())
    return _CHARACTER_INCHES * max(0, max(lengths, default=0) - usual)
