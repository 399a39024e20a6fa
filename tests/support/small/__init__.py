"""How to load each metric quickly in tests.

A function here, in any module, named after a metric, takes ``tiny_model`` and an empty folder and
returns the options to load that metric with: a tiny encoder, or a checkpoint that it trains.
"""

import pkgutil
from importlib import import_module


def find(kind):
    for module in pkgutil.iter_modules(__path__):
        if found := getattr(import_module(f"{__name__}.{module.name}"), kind, None):
            return found
    return None
