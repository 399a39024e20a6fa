"""Synonyms from an installed WordNet database, as NLTK finds them."""

from __future__ import annotations

import functools
import hashlib
import os
import re
import sys
import zipfile
import zlib
from pathlib import Path

from textmetrics.core.errors import InputError
from textmetrics.core.storage import StrPath

INSTALL_HINT = (
    "install Debian's wordnet-base, run `python -m nltk.downloader wordnet`, "
    "or name a database with wordnet="
)
# WordNet's rules for undoing inflection: "ending>replacement".
_ENDINGS = {
    "noun": "s> ses>s ves>f xes>x zes>z ches>ch shes>sh men>man ies>y",
    "verb": "s> ies>y es>e es> ed>e ed> ing>e ing>",
    "adj": "er> est> er>e est>e",
    "adv": "",
}
_FILES = [name for part in _ENDINGS for name in (f"index.{part}", f"data.{part}", f"{part}.exc")]
_CACHED_WORDS = 1 << 17


def find_wordnet() -> Path | None:
    """The first database in WNSEARCHDIR, in NLTK's data folders, or where Debian puts it."""
    nltk_folders = [
        *filter(None, os.environ.get("NLTK_DATA", "").split(os.pathsep)),
        os.path.expanduser("~/nltk_data"),
        *(f"{sys.prefix}/{part}nltk_data" for part in ("", "share/", "lib/")),
        *(f"/usr/{part}/nltk_data" for part in ("share", "local/share", "lib", "local/lib")),
    ]
    if named := os.environ.get("WNSEARCHDIR"):
        return Path(named)
    places = [Path(f, "corpora", name) for f in nltk_folders for name in ("wordnet", "wordnet.zip")]
    return next(filter(os.path.exists, [*places, Path("/usr/share/wordnet")]), None)


def open_wordnet(place: StrPath) -> WordNet:
    """The database in a folder or zip file. The last two stay loaded."""
    return _open(Path(place).absolute())


@functools.lru_cache(maxsize=2)
def _open(place: Path) -> WordNet:
    try:
        if place.is_dir():
            return WordNet(place, {name: (place / name).read_bytes() for name in _FILES})
        with zipfile.ZipFile(place) as archive:
            members = {name.rpartition("/")[2]: name for name in archive.namelist()}
            return WordNet(place, {name: archive.read(members[name]) for name in _FILES})
    except (OSError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{place} is not a WordNet database ({error}); {INSTALL_HINT}") from error


class _Part:
    """The files of one part of speech. A line is parsed only when its word is asked for."""

    def __init__(self, name: str, files: dict[str, bytes]) -> None:
        self.data = files[f"data.{name}"]
        index, exceptions = (files[n].decode("utf-8-sig") for n in (f"index.{name}", f"{name}.exc"))
        self.index = dict(re.findall(r"^(\S+) (.*)", index, re.MULTILINE))
        forms = filter(None, map(str.split, exceptions.splitlines()))
        self.irregular = {form: bases for form, *bases in forms}
        self.endings = [rule.split(">") for rule in _ENDINGS[name].split()]

    def synonyms(self, word: str) -> list[str]:
        bases = self.irregular.get(word)
        if bases is None:
            bases = [word[: -len(old)] + new for old, new in self.endings if word.endswith(old)]
        names = []
        for entry in filter(None, map(self.index.get, (word, *bases))):
            fields = entry.split()
            for offset in fields[-int(fields[1]) :]:
                start = int(offset)
                synset = self.data[start : self.data.index(b"|", start)].decode().split()
                if synset[0] != offset:
                    raise ValueError(f"no synset starts at byte {start}")
                names += synset[4 : 4 + 2 * int(synset[3], 16) : 2]
        return names


class WordNet:
    """``label`` holds the version and a hash of the files."""

    def __init__(self, place: Path, files: dict[str, bytes]) -> None:
        digest = hashlib.sha256()
        for name in _FILES:
            digest.update(files[name])
        version = re.search(rb"Word[nN]et (\d[\w.]*) Copyright", files["data.adj"][:4096])
        self.label = f"wordnet-{version[1].decode() if version else 'x'}@{digest.hexdigest()[:16]}"
        self._place = place
        self._parts = [_Part(name, files) for name in _ENDINGS]
        if not any(part.index for part in self._parts):
            raise ValueError("its index files are empty")
        self.synonyms = functools.lru_cache(_CACHED_WORDS)(self._synonyms)

    def _synonyms(self, word: str) -> tuple[str, ...]:
        """The single words that share a sense with some base form of ``word``."""
        try:
            names = {name for part in self._parts for name in part.synonyms(word)}
        except (ValueError, IndexError) as error:
            raise InputError(
                f"the WordNet at {self._place} is damaged at the word {word!r} ({error}); "
                "install it again, without converting its line ends"
            ) from error
        # An adjective may carry a mark of its position, as in "galore(ip)".
        return tuple({name.partition("(")[0] for name in names if "_" not in name})
