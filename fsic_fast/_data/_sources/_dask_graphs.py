"""Finds shuffles from which tasks depend on which, as Dask's collection protocol gives it.

The key of a partition is (collection, number, ...). Nothing is read from a collection's name.
"""

from collections import defaultdict
from collections.abc import Container, Iterable
from graphlib import TopologicalSorter
from typing import Any, TypeAlias

from fsic_fast._data._extras import import_extra

Key: TypeAlias = Any
# The inputs of each task.
Graph: TypeAlias = dict[Key, list[Key]]


def graph_of(partitions: list[Any]) -> Graph:
    """Return the tasks that these delayed partitions need."""
    merged = import_extra("dask", "dask").delayed(partitions)
    cull = import_extra("dask.optimization", "dask").cull
    graph: Graph = cull(dict(merged.__dask_graph__()), [p.key for p in partitions])[1]
    return graph


def is_shuffled(partitions: list[Any], shared: Container[Key] = (), *, is_frame: bool) -> bool:
    """Tell whether several partitions each draw their rows from all partitions of one source.

    Tasks that are `shared` with the other side run once for both, so they count as sources.
    """
    graph = _paths_of_rows(partitions, shared, is_frame)
    collections = _collections(graph)
    origins: dict[Key, frozenset[Key]] = {}
    first_to_gather: dict[tuple[Any, Any], Any] = {}
    for key in TopologicalSorter(graph).static_order():
        known = [origins[i] for i in graph[key] if origins[i]]
        is_partition = _collection(key) in collections
        if known:
            origins[key] = known[0].union(*known[1:]) if known[1:] else known[0]
        else:
            origins[key] = frozenset([key] if is_partition else [])
        for source in set(map(_collection, origins[key])) if is_partition else ():
            has_all = collections[source] <= origins[key]
            if has_all and first_to_gather.setdefault((source, key[0]), key[1]) != key[1]:
                return True
    return False


def _paths_of_rows(partitions: list[Any], shared: Container[Key], is_frame: bool) -> Graph:
    """Leave out what is only broadcast to the rows, such as the mean that is taken from them."""
    graph, users = graph_of(partitions), defaultdict(list)
    for key, inputs in graph.items():
        for i in inputs:
            users[i].append(key)
    # To broadcast several partitions is a matrix product for arrays, but for frames a join.
    joined = _collections(graph) if is_frame else {}
    broadcast = {i for i in users if _collections(users[i]) and _collection(i) not in joined}

    paths: Graph = {}
    waiting = [partition.key for partition in partitions]
    while waiting:
        key = waiting.pop()
        if key not in paths:
            inputs = [] if key in shared else graph[key]
            paths[key] = [i for i in inputs if i not in broadcast] or inputs
            waiting += paths[key]
    return paths


def _collection(key: Key) -> Any:
    return key[0] if isinstance(key, tuple) and len(key) > 1 else None


def _collections(keys: Iterable[Key]) -> dict[Any, set[Key]]:
    """Group keys by their collection, and keep the groups that have several partitions."""
    groups = defaultdict(set)
    for key in keys:
        groups[_collection(key)].add(key)
    groups.pop(None, None)
    return {name: group for name, group in groups.items() if len({key[1] for key in group}) > 1}
