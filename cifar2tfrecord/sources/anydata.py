"""Open a path that may be either shards or a source."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.dataset import Dataset, Part, Paths, path_list
from ..shards.finding import leads_to_shards, open_shards


@contextmanager
def open_any(paths: Paths) -> Iterator[Dataset[Part]]:
    names = path_list(paths)
    # Either could report a wrong path; this way the error lists what is there.
    if any(leads_to_shards(name) or not os.path.exists(name) for name in names):
        yield open_shards(names)
    else:
        from .opening import open_source

        with open_source(names) as source:
            yield source
