"""A Hugging Face tokenizer: WordPiece, BPE or SentencePiece."""

import copy
import hashlib
import json
import os
import zlib
from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np

from textmetrics._native import encoder as native
from textmetrics.core.arrays import Ids, Ints, Mask
from textmetrics.core.ragged import Ragged
from textmetrics.core.threads import is_forked
from textmetrics.text.segments import UNSPACED, has_words
from textmetrics.text.tokenizers.tokenizer import Tokenizer

Marks = tuple[int, ...]
_REMEMBERED_CHARACTERS = 1_000_000
_RARE_PIECES = 8192


def _describe(component: Any) -> str:
    return "" if component is None else component.__getstate__().decode()


def _pair_frame(backend: Any) -> tuple[Marks, Marks, Marks, int]:
    """The ids before, between and after two texts, and the type id of the second."""
    probe = backend.encode("a", "a")
    own = [index for index, special in enumerate(probe.special_tokens_mask) if not special]
    ids, half = tuple(probe.ids), len(own) // 2
    between = ids[own[half - 1] + 1 : own[half]]
    return ids[: own[0]], between, ids[own[-1] + 1 :], probe.type_ids[own[half]]


def _ascii_word_piece(backend: Any, pieces: dict[str, int]) -> native.WordPiece:
    model, mark = backend.model, backend.model.continuing_subword_prefix
    added = backend.get_added_tokens_decoder().values()
    return native.WordPiece(
        pieces,
        {piece.removeprefix(mark): i for piece, i in pieces.items() if piece.startswith(mark)},
        pieces[model.unk_token],
        model.max_input_chars_per_word,
        backend.normalizer is not None and backend.normalizer.lowercase,
        # A text that may hold an added token, such as [SEP], is left to the full tokenizer.
        "".join(token.content[:1] + token.content[:1].swapcase() for token in added),
    )


class PieceTokenizer(Tokenizer):
    """Wraps a ``tokenizers.Tokenizer``. Texts are stripped; byte-level BPE gets a leading space."""

    def __init__(self, backend: Any) -> None:
        super().__init__()
        backend.no_padding()
        backend.no_truncation()
        self._backend = backend
        pieces = sorted((index, piece) for piece, index in backend.get_vocab().items())
        self.size = pieces[-1][0] + 1
        self.vocabulary = hashlib.sha256(json.dumps(pieces).encode()).hexdigest()[:16]
        self.lettered = array("i", (index for index, piece in pieces if "a" <= piece[-1:] <= "z"))

        probe = backend.encode("a")
        own = [index for index, text in enumerate(probe.sequence_ids) if text is not None]
        self.prefix, self.suffix = tuple(probe.ids[: own[0]]), tuple(probe.ids[own[-1] + 1 :])
        self.pair_frame = _pair_frame(backend)
        unknown = (backend.token_to_id(piece) for piece in ("[UNK]", "<unk>"))
        self._unknown_ids = [index for index in unknown if index is not None][:1]
        self.unknown = [*self._unknown_ids, probe.ids[own[0]]][0]
        self.unknown_bytes = array("i", self._unknown_ids or [-1]).tobytes()
        self._stand_ins: list[int] = []

        splitter, cleaner = _describe(backend.pre_tokenizer), _describe(backend.normalizer)
        self._byte_level = '"ByteLevel"' in splitter
        self._lead = " " if self._byte_level else ""
        self._inner_mark = getattr(backend.model, "continuing_subword_prefix", None) or ""
        self._end_mark = getattr(backend.model, "end_of_word_suffix", None) or ""
        # Where no piece can span a space, a word needs tokenising only once.
        bert = splitter.startswith('{"type":"BertPreTokenizer"') and (
            not cleaner or cleaner.startswith('{"type":"BertNormalizer"')
        )
        gpt2 = splitter.startswith('{"type":"ByteLevel"') and '"use_regex":true' in splitter
        added = backend.get_added_tokens_decoder().values()
        self._by_word = (bert or (gpt2 and not cleaner)) and not any(
            token.rstrip or " " in token.content for token in added
        )
        self._ascii = None
        # An added token outside ASCII may be matched in its normalised, ASCII form.
        plain = self._by_word and all(token.content.isascii() for token in added)
        if bert and plain and type(backend.model).__name__ == "WordPiece":
            self._ascii = _ascii_word_piece(backend, backend.get_vocab(with_added_tokens=False))
        self._words: dict[str, bytes] = {}
        self._remembered = 0

    def without_leading_space(self) -> Self:
        """This tokenizer as transformers runs it, which is how a public head was trained."""
        if not self._lead:
            return self
        twin = copy.copy(self)
        vars(twin).update(_lead="", _by_word=False)
        return twin

    def telling_unknowns_apart(self) -> Self:
        """This tokenizer, with a rare word in the place of each unknown, chosen by its spelling.

        The encoder then reads two different unknowns as different words.
        """
        twin, rarest = copy.copy(self), range(max(0, self.size - _RARE_PIECES), self.size)
        inner = self._inner_mark or "\0"
        pieces = ((i, self._backend.id_to_token(i) or "") for i in rarest)
        vars(twin)["_stand_ins"] = [
            i for i, p in pieces if not p.startswith(inner) and p.lstrip("▁").isalpha()
        ]
        return twin

    def _with_stand_ins(self, text: str, found: bytes) -> bytes:
        ids, spans = np.frombuffer(found, np.int32).copy(), self.all_spans(text)
        for at in np.flatnonzero(ids == self.unknown).tolist():
            spelling = text[slice(*spans[at])].strip().encode()
            ids[at] = self._stand_ins[zlib.crc32(spelling) % len(self._stand_ins)]
        return ids.tobytes()

    def _encode(self, texts: Sequence[str]) -> list[bytes]:
        spaced = [self._lead + text if text else text for text in texts]
        if is_forked() and "TOKENIZERS_PARALLELISM" in os.environ:
            # With that set, the library would wait for the threads of the parent's pool.
            found = [self._backend.encode(text, add_special_tokens=False) for text in spaced]
        else:
            found = self._backend.encode_batch_fast(spaced, add_special_tokens=False)
        return [array("i", encoding.ids).tobytes() for encoding in found]

    def split(self, texts: Sequence[str]) -> list[bytes]:
        texts = [text.strip() for text in texts]
        found = self._ascii_first(texts, self._encode_by_word if self._by_word else self._encode)
        if not self._stand_ins:
            return found
        both, unknown = zip(texts, found, strict=True), self.unknown_bytes
        return [self._with_stand_ins(text, ids) if unknown in ids else ids for text, ids in both]

    def _ascii_first(
        self, texts: list[str], otherwise: Callable[[list[str]], list[bytes]]
    ) -> list[bytes]:
        if self._ascii is None:
            return otherwise(texts)
        found = self._ascii.split(texts)
        left = [text for text, ids in zip(texts, found, strict=True) if ids is None]
        rest = iter(otherwise(left) if left else ())
        return [next(rest) if ids is None else ids for ids in found]

    def _encode_by_word(self, texts: list[str]) -> list[bytes]:
        # Runs of white space have pieces of their own, so such a text stays whole.
        split = [t.split(" ") if t.isprintable() and "  " not in t else [t] for t in texts]
        if self._remembered > _REMEMBERED_CHARACTERS:
            self._words, self._remembered = {}, 0
        known = self._words
        new = [word for word in set().union(*split) if word not in known]
        if new:
            known.update(zip(new, self._ascii_first(new, self._encode), strict=True))
            self._remembered += sum(map(len, new))
        return [b"".join(map(known.__getitem__, words)) for words in split]

    def all_spans(self, text: str) -> Ints:
        stripped = text.strip()
        found = self._backend.encode(stripped and self._lead + stripped, add_special_tokens=False)
        shift = len(text) - len(text.lstrip()) - len(self._lead)
        return np.maximum(np.array(found.offsets, np.int64).reshape(-1, 2) + shift, 0)

    def verbatim(self, text: str, lead: int) -> tuple[Ids, int]:
        """The pieces of the text just as it is, and how many end within ``lead`` characters."""
        found = self._backend.encode(text, add_special_tokens=False)
        past = (index for index, (_, stop) in enumerate(found.offsets) if stop > lead)
        return np.array(found.ids, np.int32), next(past, len(found.ids)) if lead else 0

    def piece(self, piece_id: int) -> str:
        if self._byte_level:
            return self._backend.decode([piece_id], skip_special_tokens=False).strip()
        raw = self._backend.id_to_token(piece_id)
        return raw.removeprefix(self._inner_mark).removesuffix(self._end_mark).lstrip("▁")

    def uncased(self, text: str) -> str:
        if not _describe(self._backend.normalizer).startswith('{"type":"BertNormalizer"'):
            return text.lower()
        from tokenizers.normalizers import BertNormalizer

        return BertNormalizer(False, False, self._backend.normalizer.strip_accents).normalize_str(
            text
        )

    def _pieces(self) -> Iterable[str]:
        return (self.piece(i) for raw, i in self._backend.get_vocab().items() if not raw.isascii())

    def is_unknown(self, ids: Ragged) -> Mask:
        return ids.values == (self._unknown_ids or [-1])[0]

    def continues_word(self, ids: Ragged) -> Mask:
        raw = self._backend.id_to_token
        if self._inner_mark:
            return self._ask(ids, "inner", lambda i: raw(i).startswith(self._inner_mark))

        # Other vocabularies mark a word's edge only at white space, so "(see" needs a look at
        # both pieces.
        def joins_left(piece_id: int) -> bool:
            marked = raw(piece_id).startswith("Ġ" if self._byte_level else "▁")
            first = self.piece(piece_id)[:1]
            return not marked and self._in_word(first) and not UNSPACED.match(first)

        def joins_right(piece_id: int) -> bool:
            marked = bool(self._end_mark) and raw(piece_id).endswith(self._end_mark)
            return not marked and self._in_word(self.piece(piece_id)[-1:])

        inner = self._ask(ids, "joins left", joins_left) & (ids.positions() > len(self.prefix))
        inner[1:] &= self._ask(ids, "joins right", joins_right)[:-1]
        return inner

    @staticmethod
    def _in_word(sign: str) -> bool:
        # U+FFFD is a part of a character's bytes.
        return has_words(sign) or sign == "\ufffd" or "\u0300" <= sign < "\u2000"
