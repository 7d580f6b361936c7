"""Finding the few items of a list that something needs."""

import itertools
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from carve.coordinator.sampler import together


async def fewest[T](
    items: Sequence[T],
    holds: Callable[[Sequence[T]], Coroutine[Any, Any, bool]],
    width: int,
    rounds: int = 1,
) -> Sequence[T] | None:
    """A part of `items` that was seen to hold, or None if all of them together do not.

    The likeliest should come first. If one item is enough, the lists that are tried add up to the
    length of `items`, however many are tried at once. Each list gets `rounds` tries.
    """

    async def holding(lists: Sequence[Sequence[T]]) -> list[Sequence[T]]:
        for _ in range(rounds):
            answers = await together(map(holds, lists))
            if any(answers):
                return list(itertools.compress(lists, answers))
        return []

    known, guess = None, items
    while len(guess) > 1:
        # The last part needs no run: it is the one, unless another is. Chance allows no such step.
        parts = _split(guess, width + 1)
        if found := await holding(parts[:-1] if rounds == 1 else parts):
            known = guess = found[0]
        elif rounds == 1:
            guess = parts[-1]
        else:
            break
    if len(guess) == 1 and (guess is known or await holding([guess])):
        return guess
    if known is None and not (len(items) > 1 and await holding([items])):
        return None

    # Several are needed, so now parts are left out, and ever smaller ones.
    needed = list(known or items)
    size = len(needed)
    while size > 1:
        size = min((size + 1) // 2, (len(needed) + 3) // 4)
        untried = [set(part) for part in itertools.batched(needed, size, strict=False)]
        while untried:
            batch, untried = untried[:width], untried[width:]
            rests = [[item for item in needed if item not in part] for part in batch]
            if found := await holding([rest for rest in rests if rest]):
                spare = [part for part, rest in zip(batch, rests, strict=True) if rest in found]
                needed, untried = list(found[0]), spare[1:] + untried
    return needed


def _split[T](items: Sequence[T], count: int) -> list[Sequence[T]]:
    edges = sorted({len(items) * n // count for n in range(count + 1)})
    return [items[start:end] for start, end in itertools.pairwise(edges)]
