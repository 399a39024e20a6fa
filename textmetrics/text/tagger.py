"""spaCy, for the recipes that tag their training text."""

import functools
import logging
from typing import Any

from textmetrics.core.errors import InputError

log = logging.getLogger(__name__)
USUAL = "en_core_web_sm"
_CURE = f"pip install '.[train]' && python -m spacy download {USUAL}"


@functools.lru_cache(maxsize=2)
def load_tagger(name: str) -> Any | None:
    """A spaCy pipeline by name or path. ``none`` gives None, and so may ``auto``, with a note."""
    if name == "none":
        return None
    try:
        import spacy

        return spacy.load(USUAL if name == "auto" else name)
    except (ImportError, OSError) as error:
        if name != "auto":
            cause = str(error).partition("\n")[0]
            raise InputError(f"cannot load the tagger {name} ({cause}); run: {_CURE}") from error
    log.info(f"there is no tagger, so rules stand in for it; to get one, run: {_CURE}")
    return None
