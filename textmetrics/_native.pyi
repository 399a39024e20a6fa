# Each submodule of the extension is declared as a class of static methods.

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

_Item = TypeVar("_Item", bound=Hashable)
_Ints = NDArray[np.int64]

DISTANCES: tuple[str, ...]
SLOPE: float

def isa() -> str: ...
def isa_levels() -> list[str]: ...
def set_isa(name: str, /) -> None: ...

class transport:
    class Problems:
        def __init__(
            self,
            costs: object,
            x: object,
            y: object,
            a: object,
            b: object,
            pairs: object,
            distance: int,
            allow_empty: bool,
            convert: Callable[[str, int, Any, int], Any],
            /,
        ) -> None: ...
        def shapes(self) -> NDArray[np.int64]: ...
        def costs(self, threads: int, /) -> NDArray[np.float64]: ...
        def solve(
            self,
            sinkhorn: object,
            masses: object,
            cutoffs: object,
            potentials: bool,
            plans: bool,
            threads: int,
            /,
        ) -> tuple[NDArray[Any], ...]: ...
        def gradients(
            self,
            sinkhorn: object,
            masses: object,
            by_cost: object,
            by_objective: object,
            by_plans: object,
            threads: int,
            /,
        ) -> tuple[NDArray[Any], ...]: ...

class graph:
    class Terms:
        def __init__(self, text: Any, offsets: Any, slots: Any, /) -> None: ...
        def find(self, words: list[str], /) -> Any: ...
        def names(self, ids: Any, /) -> list[str]: ...

    class Adjacency:
        def __init__(self, offsets: Any, neighbors: Any, components: Any, /) -> None: ...
        def hops(self, left: Any, right: Any, max_hops: int, threads: int, /) -> Any: ...
        def hops_batch(
            self,
            left: Any,
            left_offsets: Any,
            right: Any,
            right_offsets: Any,
            max_hops: int,
            threads: int,
            /,
        ) -> Any: ...
        def reach(self, starts: Any, max_hops: int, /) -> Any: ...
        def best_neighbors(
            self,
            terms: graph.Terms,
            matrix: Any,
            rows: Any,
            starts: Any,
            hops: int,
            count: int,
            repeats: bool,
            threads: int,
            /,
        ) -> Any: ...

    @staticmethod
    def term_slots(text: Any, offsets: Any, /) -> Any: ...
    @staticmethod
    def dialogue_adjacency(
        context: Any, response: Any, links: Any, drop: float, seed: int, /
    ) -> tuple[Any, Any, Any]: ...
    @staticmethod
    def check_csr(indptr: Any, indices: Any, /) -> None: ...
    @staticmethod
    def hop_attention_forward(inputs: tuple[Any, ...], threads: int, /) -> tuple[Any, Any, Any]: ...
    @staticmethod
    def hop_attention_backward(
        inputs: tuple[Any, ...], scores: Any, attention: Any, grad_z: Any, threads: int, /
    ) -> tuple[Any, Any, Any, Any]: ...

class encoder:
    class WordPiece:
        def __init__(
            self,
            first: dict[str, int],
            inner: dict[str, int],
            unknown: int,
            longest_word: int,
            lowercase: bool,
            refused: str,
            /,
        ) -> None: ...
        def split(self, texts: list[str], /) -> list[bytes | None]: ...

    class Linear:
        def __init__(self, weight: Any, bias: Any, int8: bool, /) -> None: ...
        def apply(self, rows: Any, threads: int, /) -> NDArray[np.float32]: ...

    class Norm:
        def __init__(self, gain: Any, shift: Any, epsilon: float, /) -> None: ...
        def apply(self, rows: NDArray[np.float32], threads: int) -> None: ...

    class Layer:
        def __init__(
            self,
            heads: int,
            project: encoder.Linear,
            mix: encoder.Linear,
            first_norm: encoder.Norm | None,
            expand: encoder.Linear,
            reduce: encoder.Linear,
            second_norm: encoder.Norm,
            gate: encoder.Linear | None = None,
            norms_first: bool = False,
        ) -> None: ...
        def set_relative(self, keys: Any, queries: Any, position_of: Any, /) -> None: ...
        def set_bias(self, bias: Any, /) -> None: ...
        def set_rotary(self, frequencies: Any, /) -> None: ...
        def set_reach(self, reach: int, /) -> None: ...
        def forward(self, hidden: NDArray[np.float32], offsets: Any, threads: int) -> None: ...

class matching:
    FACTS: int
    STAY: float
    DIRECTIONS: int
    LEAST_MASS: float

    class Head:
        def __init__(
            self, directions: int, width: int, /, *maps: encoder.Linear, wording: float
        ) -> None: ...
        def charge(
            self, left: tuple[Any, ...], right: tuple[Any, ...], pairs: Any, threads: int, /
        ) -> NDArray[np.float32]: ...

    @staticmethod
    def plans(
        texts: tuple[Any, ...], pairs: Any, directions: int, width: int, threads: int, /
    ) -> tuple[NDArray[Any], ...]: ...

# Ids, offsets and a bound on the ids; and candidates, references and the references' offsets.
_Texts = tuple[NDArray[np.int32], NDArray[np.int64], int]
_Rows = tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]

class ngrams:
    @staticmethod
    def tokenize(
        texts: tuple[str, ...],
        kinds: bytes,
        padded: bool,
        lower: bool,
        fold: Callable[[str], str] | None,
        spell: bool,
        threads: int,
        /,
    ) -> tuple[NDArray[np.int32], NDArray[np.int64], int, list[str]]: ...
    @staticmethod
    def porter_stems(words: list[str], least_letters: int, /) -> list[str]: ...
    @staticmethod
    def match_ngrams(
        texts: _Texts, rows: _Rows, order: int, pooled: bool, threads: int, /
    ) -> NDArray[np.int64]: ...
    @staticmethod
    def empty_rows(offsets: NDArray[np.int64], rows: _Rows, /) -> NDArray[np.bool_]: ...

    class Bleu:
        def __init__(self, order: int, blanks: bool, smoothing: int, value: float, /) -> None: ...
        def totals(
            self, texts: _Texts, rows: _Rows, matches: NDArray[np.int64], /
        ) -> NDArray[np.float64]: ...
        def figures(
            self, totals: NDArray[np.float64], effective_order: bool, /
        ) -> NDArray[np.float64]: ...

    @staticmethod
    def chrf_totals(
        texts: _Texts, rows: _Rows, matches: NDArray[np.int64], order: int, /
    ) -> NDArray[np.float64]: ...
    @staticmethod
    def chrf_scores(
        totals: NDArray[np.float64], orders: int, beta: float, eps_smoothing: bool, /
    ) -> NDArray[np.float64]: ...
    @staticmethod
    def lcs_lengths(texts: _Texts, rows: _Rows, threads: int, /) -> NDArray[np.int64]: ...
    @staticmethod
    def union_lcs_lengths(
        sentences: _Texts, first_sentence: NDArray[np.int64], rows: _Rows, threads: int, /
    ) -> NDArray[np.int64]: ...
    @staticmethod
    def count_edits(
        texts: _Texts, rows: _Rows, long_from: int, threads: int, /
    ) -> NDArray[np.int64]: ...
    @staticmethod
    def align_words(
        texts: _Texts, rows: _Rows, stem_of: NDArray[np.int32], synonyms: _Texts, threads: int, /
    ) -> NDArray[np.int64]: ...
    @staticmethod
    def number_ngrams(texts: _Texts, order: int, /) -> tuple[NDArray[np.int32], int]: ...
    @staticmethod
    def count_bags(
        texts: _Texts, members: NDArray[np.int64], offsets: NDArray[np.int64], /
    ) -> tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]: ...
    @staticmethod
    def look_up(
        queries: _Texts, bags: _Texts, bag_of: NDArray[np.int64], /
    ) -> NDArray[np.int64]: ...

class stats:
    @staticmethod
    def draw_counts(seeds: NDArray[np.uint64], size: int, /) -> NDArray[np.uint8]: ...

class ragged:
    @staticmethod
    def are_offsets(offsets: object, total: int, /) -> bool: ...
    @staticmethod
    def sums(values: NDArray[Any], offsets: _Ints, /) -> NDArray[np.float64]: ...
    @staticmethod
    def select(marks: NDArray[np.bool_], offsets: _Ints, /) -> tuple[_Ints, _Ints]: ...
    @staticmethod
    def ends(offsets: _Ints, total: int, before: int, after: int, /) -> NDArray[np.bool_]: ...
    @staticmethod
    def join_ids(
        bodies: list[bytes], prefix: bytes, suffix: bytes, room: int, /
    ) -> tuple[NDArray[np.int32], _Ints, NDArray[np.bool_]]: ...
    @staticmethod
    def distinct(items: Iterable[_Item], /) -> tuple[list[_Item], _Ints]: ...
    @staticmethod
    def pair_up(
        candidates: list[str], others: list[tuple[str, ...]], rows: list[int], /
    ) -> tuple[list[str], list[str], _Ints, _Ints]: ...

class rewards:
    class WordGuards:
        def __init__(
            self, marks: str, unspaced: str, stop_words: Iterable[str], longest: int, /
        ) -> None: ...
        def factors(
            self,
            texts: list[str],
            references: list[tuple[str, ...]],
            given: list[tuple[str, ...]],
            /,
        ) -> NDArray[np.float64]: ...

class text:
    @staticmethod
    def survey(column: list[Any], /) -> int: ...
    @staticmethod
    def foreign_rows(column: list[str] | list[tuple[str, ...]], /) -> list[int]: ...
    @staticmethod
    def have_words(texts: list[str], otherwise: Callable[[str], bool], /) -> NDArray[np.bool_]: ...
    @staticmethod
    def lack_spaces(texts: list[str], /) -> NDArray[np.bool_]: ...
    @staticmethod
    def may_need_spelling(texts: list[str], /) -> NDArray[np.bool_]: ...
    @staticmethod
    def sentence_ends(text: str, /) -> list[int]: ...
    @staticmethod
    def split_lines_or_sentences(texts: list[str], /) -> tuple[list[str], NDArray[np.int64]]: ...
