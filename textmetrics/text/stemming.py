"""The options that choose a stemmer."""

from textmetrics.core.errors import InputError
from textmetrics.core.options import Options
from textmetrics.text.stems import SNOWBALL, STEMMED_LANGUAGES, stem_language


def sign_snowball(options: Options) -> None:
    if options.sign("stemmer", options.raw("stemmer", SNOWBALL)) != SNOWBALL:
        raise InputError(
            f"{options.kind}: the signature was made with stemmer={options.signed['stemmer']}, "
            f"but this is {SNOWBALL}; install that version of PyStemmer, or leave stemmer out"
        )


def read_stem_language(options: Options) -> str:
    """``stem_language``, which follows ``lang``."""
    language = options.choice("stem_language", STEMMED_LANGUAGES, stem_language(options.language))
    if language == "en":
        del options.signed["stem_language"]
    return language
