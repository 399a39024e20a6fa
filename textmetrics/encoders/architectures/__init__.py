"""The families of encoders that run on the packed kernels, one file for each.

A file here lists its records in ``ARCHITECTURES``, and is found by that. Any other model runs
through transformers.
"""

import functools
import pkgutil
from importlib import import_module

from textmetrics.encoders.architecture import Architecture, Config


@functools.cache
def by_model_type() -> dict[str, Architecture]:
    modules = (import_module(f"{__name__}.{file.name}") for file in pkgutil.iter_modules(__path__))
    records = (record for module in modules for record in module.ARCHITECTURES)
    return {name: record for record in records for name in record.model_types}


def packed_architecture(config: Config) -> Architecture | None:
    """The record by which the packed kernels compute exactly this model, if there is one."""
    record = by_model_type().get(config.get("model_type", ""))
    # Where the config leaves a size out, transformers knows the default.
    if record is None or not (config.get(record.depth_key) and config.get(record.heads_key)):
        return None
    altered = any(config.get(key) for key in ("is_decoder", "auto_map", "quantization_config"))
    plain = config.get(record.activation_key) == "gelu" and not altered
    return record if plain and record.accepts(config) else None
