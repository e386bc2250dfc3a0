"""The cache of optimised predictors. docs/cache.md tells why a hit gives what Paddle would give.

`predictors` takes the place of `create_predictor`. `admission` says what may be cached, `key` names
an entry, `entries` fills it and `store` keeps it. `pir` and `legacy` each know one kind of model.
"""

from __future__ import annotations


class Declined(Exception):
    """The cache does not serve this predictor, which is then made as usual. It says why."""
