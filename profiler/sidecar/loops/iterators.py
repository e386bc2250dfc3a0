"""Reads the progress of a `for` loop from its live iterator."""

from __future__ import annotations

from typing import Callable, Sequence

from profiler.sidecar.loops.frames import Frame, Frames
from profiler.sidecar.loops.layouts import ITEMS, VERSION
from profiler.sidecar.loops.objects import (
    LONGEST,
    UNKNOWN,
    Item,
    Objects,
    Progress,
    most_telling,
    require,
)
from profiler.sidecar.loops.sources import Iteration

_INT = Item("int", builtin=True)
_MOST_ITERATORS = 200  # in one stack
_LARGEST_ORDERED_DICT = 20_000  # that is searched for the position


class Iterators:
    """Decodes the iterators of one look at one stack, innermost first.

    Each counts once. A running generator and the loop that it feeds are one walk, not a nest.
    """

    def __init__(self, objects: Objects, frames: Frames) -> None:
        self._objects = objects
        self._frames = frames
        self._seen: set[int] = set()

    def of_loop(self, frame: Frame, loop: Iteration) -> Progress:
        iterator = frame.stacked(loop.slot)
        start = loop.syntax.range_start if VERSION >= (3, 12) else None
        first = self._frames.evaluate(frame, start) if start else None
        length, position, item, paired_with = self._decode(iterator, first)
        if length is None:
            return Progress(None, None, item)
        require(0 <= length < LONGEST and 0 <= (position or 0) < LONGEST)
        if (position or 0) > length:  # the list was shortened, or is no longer the same one
            return UNKNOWN
        if item is None and position != 0:
            item = self._frames.item(frame, loop.syntax.variables)
        return Progress(length, position, item, paired_with)

    def _decode(self, iterator: int, first: int | None = None) -> Progress:
        """Reads an iterator. `first` is the value that a range began with, if the source tells."""
        kind = self._objects.type_of(iterator)
        require(kind.is_iterator)
        if iterator in self._seen or len(self._seen) > _MOST_ITERATORS:
            return UNKNOWN
        self._seen.add(iterator)
        if kind.builtin_name == "range_iterator":
            return self._range(iterator, first)
        if kind.builtin_name == "enumerate":
            return self._decode(self._objects.fields(iterator, 2)[1], first)
        decoder = _DECODERS.get(kind.builtin_name)
        return decoder(self, iterator) if decoder else UNKNOWN

    def _range(self, iterator: int, first: int | None) -> Progress:
        if VERSION < (3, 12):
            position, _, _, length = self._objects.fields(iterator, 4)
        else:  # it keeps only what is still to come
            upcoming, step, left = self._objects.fields(iterator, 3)
            require(step)
            if first is None or (upcoming - first) % step or (upcoming - first) // step < 0:
                return Progress(item=_INT)
            position = (upcoming - first) // step
            length = position + left
        return Progress(length, position, _INT) if length < LONGEST else Progress(item=_INT)

    def _forward(self, iterator: int) -> Progress:
        upcoming, sequence = self._objects.fields(iterator, 2)
        length, current = self._objects.element(sequence, max(upcoming - 1, 0))
        item = self._objects.item(current)
        later, same_sequence = self._objects.fields(iterator, 2)
        # A freed list's address goes to the very next list that is made.
        is_same_walk = same_sequence == sequence and later >= upcoming
        return Progress(length, upcoming, item) if is_same_walk else UNKNOWN

    def _backward(self, iterator: int) -> Progress:
        upcoming, sequence = self._objects.fields(iterator, 2)
        if not self._objects.is_sequence(sequence):
            return UNKNOWN
        length, current = self._objects.element(sequence, upcoming + 1)
        item = self._objects.item(current)
        later, same_sequence = self._objects.fields(iterator, 2)
        is_same_walk = same_sequence == sequence and later <= upcoming < length
        return Progress(length, length - 1 - upcoming, item) if is_same_walk else UNKNOWN

    def _dict(self, iterator: int) -> Progress:
        _, length, _, _, left = self._objects.fields(iterator, 5)
        return Progress(length, length - left)

    def _set(self, iterator: int) -> Progress:
        _, length, _, left = self._objects.fields(iterator, 4)
        return Progress(length, length - left)

    def _deque(self, iterator: int) -> Progress:
        _, _, deque, _, left = self._objects.fields(iterator, 5)
        (length,) = self._objects.fields(deque, 1)
        return Progress(length, length - left)

    def _ordered_dict(self, iterator: int) -> Progress:
        """Finds the place of the next key, which can be done if no entry was moved or deleted."""
        options, mapping, length, edits, upcoming = self._objects.fields(iterator, 5)
        if not upcoming:
            return Progress(length, length)
        if edits != length or length > _LARGEST_ORDERED_DICT:
            return Progress(length)
        index, is_reversed = self._objects.key_index(mapping, upcoming, length), options & 1
        if index is None:
            return Progress(length)
        return Progress(length, length - 1 - index if is_reversed else index)

    def _zip(self, iterator: int) -> Progress:
        return self._together(self._objects.fields(iterator, 2)[1])

    def _map(self, iterator: int) -> Progress:
        return self._together(self._objects.fields(iterator, 1)[0])

    def _filter(self, iterator: int) -> Progress:
        return self._decode(self._objects.fields(iterator, 2)[1])

    def _together(self, iterators: int) -> Progress:
        """Reads a tuple of iterators that stop with the shortest."""
        count, _ = self._objects.element(iterators, 0)
        require(0 < count < _MOST_ITERATORS)
        parts = list(map(self._decode, self._objects.words(iterators + ITEMS, count)))
        if count == 1:
            return parts[0]
        lengths = [p.length for p in parts if p.length is not None and p.paired_with is None]
        if len(lengths) < count:
            return UNKNOWN
        items = [part.item for part in parts]
        return Progress(
            min(lengths), parts[0].position, most_telling(items) if all(items) else None
        )

    def _chain(self, iterator: int) -> Progress:
        """Reads the part of a chain that is being walked. The others are not known."""
        _, active = self._objects.fields(iterator, 2)
        return self._decode(active) if active else UNKNOWN

    def _product(self, iterator: int) -> Progress:
        pools, indices = self._objects.fields(iterator, 2)
        count, _ = self._objects.element(pools, 0)
        require(count < _MOST_ITERATORS)
        return self._nested(self._objects.words(pools + ITEMS, count), indices)

    def _combinations(self, iterator: int) -> Progress:
        pool, indices, _, count = self._objects.fields(iterator, 4)
        return self._nested([pool] * min(count, 2), indices)

    def _permutations(self, iterator: int) -> Progress:
        pool, indices, _, _, count = self._objects.fields(iterator, 5)
        return self._nested([pool] * min(count, 2), indices)

    def _nested(self, pools: Sequence[int], indices: int) -> Progress:
        """Reads an iterator that stands for one loop over each pool, and gives the two longest."""
        require(pools)
        levels = []
        for pool, index in zip(pools, self._objects.words(indices, len(pools))):
            length, current = self._objects.element(pool, index)
            require(current)
            levels.append((length, index + 1, self._objects.item(current)))
        while len(levels) > 2:
            levels.remove(min(levels, key=lambda level: level[0]))
        return Progress(*levels[0], paired_with=levels[1] if len(levels) > 1 else None)

    def _generator(self, generator: int) -> Progress:
        """Sees through a generator that yields from a single loop, as progress bars do."""
        call = self._frames.of_generator(generator)
        if call.code.function is None:
            return UNKNOWN
        frame = self._frames.read(call)
        loops = frame.place.loops
        if len(loops) != 1 or not isinstance(loops[0], Iteration):
            return UNKNOWN
        self._frames.confirm(call.code)
        return self.of_loop(frame, loops[0])


_DECODERS: dict[str | None, Callable[[Iterators, int], Progress]] = {
    "list_iterator": Iterators._forward,
    "tuple_iterator": Iterators._forward,
    "list_reverseiterator": Iterators._backward,
    "reversed": Iterators._backward,
    "dict_keyiterator": Iterators._dict,
    "dict_valueiterator": Iterators._dict,
    "dict_itemiterator": Iterators._dict,
    "dict_reversekeyiterator": Iterators._dict,
    "dict_reversevalueiterator": Iterators._dict,
    "dict_reverseitemiterator": Iterators._dict,
    "odict_iterator": Iterators._ordered_dict,
    "set_iterator": Iterators._set,
    "_deque_iterator": Iterators._deque,
    "_deque_reverse_iterator": Iterators._deque,
    "zip": Iterators._zip,
    "map": Iterators._map,
    "filter": Iterators._filter,
    "chain": Iterators._chain,
    "product": Iterators._product,
    "combinations": Iterators._combinations,
    "combinations_with_replacement": Iterators._combinations,
    "permutations": Iterators._permutations,
    "generator": Iterators._generator,
}
