"""NLTK's own WordNet reader over a database that NLTK did not download."""

import shutil
import warnings

import nltk
from nltk.corpus.reader.wordnet import WordNetCorpusReader


class _Reader(WordNetCorpusReader):
    def map_wn(self, version="wordnet"):
        """Other languages' wordnets would need NLTK's own copy."""


def nltk_wordnet(database, scratch):
    """Debian's copy lacks the names of the lexicographers' files, which synonyms do not need."""
    folder = shutil.copytree(database, scratch / "wordnet")
    (folder / "lexnames").write_text("".join(f"{k:02} file{k} 1\n" for k in range(45)))
    nltk.data.path.append(str(scratch))  # NLTK reads only below its data folders
    with warnings.catch_warnings(action="ignore"):
        return _Reader(str(folder), None)
