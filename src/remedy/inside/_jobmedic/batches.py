"""A PyTorch data loader in smaller batches, and at the place in its order where a run left off."""

import collections
import copy
import itertools
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


def torch() -> "Any":
    return sys.modules["torch"]


def cut(count: int, size: int) -> "list[int]":
    """As even as can be, since batch normalisation refuses a single sample."""
    pieces = -(-count // size)
    return [count // pieces + (piece < count % pieces) for piece in range(pieces)]


class Pieces:
    """A batch sampler that hands out another's batches in pieces, and so draws and drops as that does."""

    def __init__(self, whole: "Any", size: int) -> None:
        self.whole, self.batch_size = whole, size
        self.sampler, self.drop_last = whole.sampler, whole.drop_last
        self.begun: Iterator[Any] | None = None

    def of_last_batch(self) -> "list[int]":
        rest = 0 if self.drop_last else len(self.sampler) % self.whole.batch_size
        return cut(rest or self.whole.batch_size, self.batch_size)

    def __len__(self) -> int:
        full = int(self.whole.batch_size) // self.batch_size
        return max(0, (len(self.whole) - 1) * full + len(self.of_last_batch()))

    def __iter__(self) -> "Iterator[Any]":
        batches, self.begun = self.begun or self.whole, None
        for batch in batches:
            samples = iter(batch)
            for size in cut(len(batch), self.batch_size):
                yield list(itertools.islice(samples, size))


def is_stream(loader: "Any") -> bool:
    return isinstance(loader.dataset, torch().utils.data.IterableDataset)


def has_plain_batches(loader: "Any") -> bool:
    data = torch().utils.data
    return (
        isinstance(loader, data.DataLoader)
        and type(loader.batch_sampler) is data.BatchSampler
        and not hasattr(loader, "load_state_dict")
    )


def with_sampler(loader: "Any", sampler: "Any") -> "Any":
    """A copy, since the job may use its loader elsewhere, and a loader's attributes cannot be set."""
    twin = copy.copy(loader)
    size = sampler.batch_size if loader.batch_size is not None else None
    vars(twin).update(batch_sampler=sampler, batch_size=size, _iterator=None)
    return twin


def resized(loader: "Any", size: int) -> "Any":
    sampler = copy.copy(loader.batch_sampler)
    # Lightning wraps it for predictions.
    if hasattr(sampler, "_batch_sampler"):
        sampler._batch_sampler = copy.copy(sampler._batch_sampler)
        sampler._batch_sampler.batch_size = size
    sampler.batch_size = size
    return with_sampler(loader, sampler)


def in_pieces(loader: "Any", size: int) -> "Any":
    if is_stream(loader) or not hasattr(loader.batch_sampler.sampler, "__len__"):
        return resized(loader, size)
    return with_sampler(loader, Pieces(loader.batch_sampler, size))


class Dice:
    """The generators that a loader draws its order from, as they stand now."""

    def __init__(self, loader: "Any") -> None:
        own = [getattr(loader, "generator", None), getattr(loader.batch_sampler.sampler, "generator", None)]
        generators = [generator for generator in [torch().default_generator, *own] if generator is not None]
        self.states = [(generator, generator.get_state()) for generator in generators]

    def restore(self) -> None:
        for generator, state in self.states:
            generator.set_state(state)


def draw_seed(loader: "Any") -> None:
    """As a loader does for its workers at each start, whether or not it has any."""
    torch().empty((), dtype=torch().int64).random_(generator=loader.generator)


def draw_epoch(loader: "Any", batches: int) -> None:
    """Draws what a pass over so many whole batches would, without loading a sample."""
    if not loader.persistent_workers:
        draw_seed(loader)
    whole = getattr(loader.batch_sampler, "whole", loader.batch_sampler)
    if whole is None or is_stream(loader):
        return
    # With a generator of its own a sampler draws again at its end, which workers reach by fetching ahead.
    ahead = loader.num_workers * (loader.prefetch_factor or 0)
    has_own = getattr(getattr(whole, "sampler", None), "generator", None) is not None
    collections.deque(itertools.islice(whole, batches + ahead if has_own else 1), maxlen=0)
