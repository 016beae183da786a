"""An optional progress bar."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from fsic_fast._data._extras import import_extra

Item = TypeVar("Item")


def tracked(
    items: Iterable[Item],
    is_shown: bool,
    unit: str,
    total: int | None = None,
    size: Callable[[Item], int] = lambda item: 1,
) -> Iterator[Item]:
    if not is_shown:
        yield from items
        return
    with import_extra("tqdm.auto", "files").tqdm(total=total, unit=unit, unit_scale=True) as bar:
        for item in items:
            yield item
            bar.update(size(item))
