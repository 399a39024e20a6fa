"""A test set as WMT and mt-metrics-eval lay it out, read as a row for each system and segment."""

from __future__ import annotations

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from textmetrics.core.errors import InputError
from textmetrics.core.options import suggest
from textmetrics.io.blocks import Block
from textmetrics.io.rated import RatedRows
from textmetrics.io.records import Records
from textmetrics.io.streams import open_bytes
from textmetrics.io.systems.files import system_block, uncompressed, visible_files
from textmetrics.io.text import TextStream, check_encoding

_PAIR, _NAME = r"(?P<pair>[^./]+)", r"(?P<name>[^/]+)"
# The second forms are those of the general task until 2023: generaltest2023.en-de.hyp.NAME.de
_LAYOUT = {
    "sources": rf"{_PAIR}\.txt|[^.]+\.(?P<pair2>[^.]+)\.src\.\w+",
    "references": rf"{_PAIR}\.{_NAME}\.txt|[^.]+\.(?P<pair2>[^.]+)\.ref\.(?P<name2>.+)\.\w+",
    "system-outputs": rf"{_PAIR}/{_NAME}\.txt|[^./]+\.(?P<pair2>[^.]+)\.hyp\.(?P<name2>.+)\.\w+",
    "documents": rf"{_PAIR}\.docs",
    "human-scores": rf"{_PAIR}\.{_NAME}\.seg\.score",
    "metric-scores": rf"{_PAIR}/{_NAME}\.seg\.score",
}
_CURE = "add sources/PAIR.txt or references/PAIR.NAME.txt to the folder"


class WmtFolder:
    """``files`` lists those of the layout, and ``notes`` what :meth:`read` chose or left out."""

    def __init__(self, root: Path, encoding: str | None = None) -> None:
        if encoding is not None:
            check_encoding(encoding)
        self.root, self._encoding = root, encoding
        self.notes: list[str] = []
        # By part of the layout, pair and name.
        self._found: dict[str, dict[str, dict[str, Path]]] = defaultdict(lambda: defaultdict(dict))
        self.files: list[str] = []
        for part, pattern in _LAYOUT.items():
            folders = [root / part, *sorted((root / part).glob("[!.]*/"))]
            for path in chain.from_iterable(map(visible_files, folders)):
                if match := re.fullmatch(
                    pattern, uncompressed(path).relative_to(root / part).as_posix()
                ):
                    pair, name = [*filter(None, match.groups()), ""][:2]
                    if (twin := self._found[part][pair].setdefault(name, path)) != path:
                        raise InputError(f"{twin} and {path} hold the same thing; remove one")
                    self.files.append(str(path))
                elif part == "system-outputs":
                    self.notes.append(f"{path} is not named PAIR/SYSTEM.txt, and is left out.")
        self.pairs = sorted(self._found["system-outputs"])
        if not self.pairs:
            raise InputError(f"{root} has no system-outputs/PAIR/SYSTEM.txt; name the files so")

    @classmethod
    def at(cls, path: Any, encoding: str | None = None) -> WmtFolder | None:
        """The folder, if ``path`` names one in this layout. WMT's repositories have it in txt."""
        if isinstance(path, str | os.PathLike):
            for root in (Path(path), Path(path, "txt")):
                if os.path.isdir(root / "system-outputs"):
                    return cls(root, encoding)
        return None

    def read(
        self,
        pairs: Sequence[str],
        references: Sequence[str],
        scores: Sequence[str],
        human: Sequence[str] | None,
    ) -> tuple[RatedRows, list[str]]:
        """The rows, and ``scores`` with ``all`` spelled out.

        Args:
            pairs: By default all.
            references: Each is NAME, or PAIR.NAME for one pair. By default each pair's first.
            scores: Metrics of metric-scores, and ``human`` or ``human.NAME`` for human-scores.
            human: Unless None, a pair needs human scores: of one of these names, if any are given.
        """
        for pair in {*pairs, *(name.split(".")[0] for name in references if "." in name)}:
            if pair not in self.pairs:
                raise InputError(
                    f"{self.root} has no outputs for {pair!r}; choose from {', '.join(self.pairs)}"
                )
        pairs = list(dict.fromkeys(pairs or self.pairs))
        pairs = pairs if human is None else self._rated(pairs, human)
        used = {pair: self._references(pair, references) for pair in pairs}
        if "all" in scores:
            official = [name for pair in pairs for name in self._official(pair, used[pair])]
            if not official:
                raise InputError(f"{self.root} has no metric-scores/PAIR/NAME-REF.seg.score to use")
            scores = [own for name in scores for own in (official if name == "all" else [name])]
        scores = list(dict.fromkeys(scores))
        metrics = [name for name in scores if name.split(".")[0] != "human"]
        files = {name: self._metric_files(name, used) for name in metrics}
        blocks: list[Block] = []
        for pair in pairs:
            own = {name: paths[pair] for name, paths in files.items() if pair in paths}
            if human is not None or metrics != scores:
                own |= {f"human.{k}": path for k, path in self._found["human-scores"][pair].items()}
            blocks += self._blocks(pair, used[pair], own)
        read = Records(blocks)
        return RatedRows(str(self.root), read, range(len(read))), scores

    def _rated(self, pairs: list[str], names: Sequence[str]) -> list[str]:
        found, wanted = self._found["human-scores"], {n.removeprefix("human.") for n in names}
        rated = [pair for pair in pairs if found[pair].keys() & (wanted or found[pair].keys())]
        if not rated:
            known = ", ".join(sorted({name for pair in pairs for name in found[pair]}))
            raise InputError(
                f"{self.root} has no human-scores/PAIR.{min(wanted, default='NAME')}.seg.score for "
                f"{', '.join(pairs)}; {f'choose from {known}' if known else 'add the ratings'}"
            )
        if unrated := [pair for pair in pairs if pair not in rated]:
            self.notes.append(f"Left out for want of human scores: {', '.join(unrated)}.")
        return rated

    def _references(self, pair: str, asked: Sequence[str]) -> list[str]:
        known = sorted(self._found["references"][pair])
        names = [name.split(".", 1)[1] for name in asked if name.startswith(f"{pair}.")]
        names = names or [name for name in asked if "." not in name] or known[:1]
        for name in set(names) - {"all", *known}:
            raise InputError(
                f"{pair} has no reference {name!r}, only {', '.join(known) or 'none'}; "
                "choose for each pair with --reference-name PAIR.NAME"
            )
        names = [name for name in known if name in names or "all" in names]
        if others := ", ".join(name for name in known if name not in names):
            self.notes.append(f"{pair}: scored against {' and '.join(names)}, and not {others}.")
        return names

    def _official(self, pair: str, references: list[str]) -> dict[str, Path]:
        """By metric, its scores against these references, or else against the source."""
        every = ["all"] * (len(references) == len(self._found["references"][pair]))
        return {
            name.removesuffix(f"-{end}"): path
            for end in ("src", *every, ".".join(references))
            for name, path in self._found["metric-scores"][pair].items()
            if name.endswith(f"-{end}")
        }

    def _metric_files(self, metric: str, references: dict[str, list[str]]) -> dict[str, Path]:
        files, known = {}, set[str]()
        for pair, names in references.items():
            stored = self._found["metric-scores"][pair]
            known.update(usable := self._official(pair, names))
            if path := stored.get(metric) or usable.get(metric):
                files[pair] = path
            elif others := [name for name in stored if name.rpartition("-")[0] == metric]:
                raise InputError(
                    f"{pair} has {', '.join(others)}, but no {metric} against {'.'.join(names)}; "
                    f"give --reference-name {pair}.{others[0].rpartition('-')[2]}"
                )
        if not files:
            raise InputError(
                f"{self.root} has no metric-scores/PAIR/{metric}-REF.seg.score"
                f"{suggest(metric, known)}; give {', '.join([*sorted(known), 'human.NAME'])}"
            )
        return files

    def _blocks(self, pair: str, names: list[str], scores: dict[str, Path]) -> Iterator[Block]:
        sources = list(self._found["sources"][pair].values())
        references = [self._found["references"][pair][name] for name in names]
        systems = {
            k: path for k, path in self._found["system-outputs"][pair].items() if k not in names
        }
        if copies := [name for name in names if name in self._found["system-outputs"][pair]]:
            self.notes.append(f"{pair}: {', '.join(copies)} is the reference, and so no system.")
        if not systems:
            raise InputError(f"{pair} has no outputs but its reference; leave it out with --pair")
        documents = list(self._found["documents"][pair].values())
        lines = self._parallel([*sources, *references, *systems.values(), *documents])
        count = len(next(iter(lines.values())))
        shared: dict[str, Any] = {"pair": pair, "doc_id": [f"{pair}:{k + 1}" for k in range(count)]}
        for path in sources:
            shared["sources"] = lines[path]
        if references:
            texts = [lines[path] for path in references]
            shared["references"] = list(zip(*texts, strict=True)) if texts[1:] else texts[0]
        for path in documents:
            shared["domain"] = [next(iter(line.split()), None) for line in lines[path]]
        ready = {name: self._scores(path, count) for name, path in scores.items()}
        for name, by_system in ready.items():
            if strangers := by_system.keys() - systems.keys() - {*self._found["references"][pair]}:
                listing = ", ".join(sorted(strangers))
                self.notes.append(f"{scores[name]}: left out for want of outputs: {listing}.")
        for system, path in systems.items():
            own = {name: found.get(system, [math.nan] * count) for name, found in ready.items()}
            columns = own | shared | {"system": system, "candidates": lines[path]}
            yield system_block(str(path), "line", columns, _CURE)

    def _lines(self, path: Path) -> list[str]:
        with open_bytes(str(path)) as stream:
            text = TextStream(stream, self._encoding)
            lines = list(chain.from_iterable(text.lines()))
        for line, reason in enumerate(map(text.problem, lines) if text.is_marked else (), 1):
            if reason:
                raise InputError(f"{path}, line {line}: {reason}")
        return lines

    def _parallel(self, paths: list[Path]) -> dict[Path, list[str]]:
        """As many lines of each file as the first has, but for blank ones that editors add."""
        found = {path: self._lines(path) for path in paths}
        count = len(first := found[paths[0]])
        while count and not first[count - 1].strip():
            if all(len(lines) >= count for lines in found.values()) and any(
                lines[count - 1].strip() for lines in found.values()
            ):
                break
            count -= 1
        if not count:
            raise InputError(f"{paths[0]} is empty; give it a line for each segment")
        for path, lines in found.items():
            if len(lines) < count or "".join(lines[count:]).strip():
                raise InputError(
                    f"{path} has {len(lines)} lines but {paths[0]} has {count}; give each one "
                    "line for each segment, where an empty line counts, or move it away"
                )
        return {path: lines[:count] for path, lines in found.items()}

    def _scores(self, path: Path, count: int) -> dict[str, list[float]]:
        """From lines of SYSTEM SCORE, in which None is a missing score."""
        found = defaultdict(list)
        for number, line in enumerate(self._lines(path), 1):
            if not (cells := line.strip().rsplit(None, 1)):
                continue
            try:
                system, cell = cells
                value = math.nan if cell == "None" else float(cell)
            except ValueError:
                raise InputError(
                    f"{path}, line {number}: cannot read {line[:60]!r}; write the system and then "
                    "its score, such as -1.5, or None"
                ) from None
            found[system].append(value)
        if not found:
            raise InputError(f"{path} holds no scores; fill it in, or move it away")
        for system, values in found.items():
            if len(values) != count:
                raise InputError(
                    f"{path} has {len(values)} scores for {system}, but there are {count} "
                    "segments; give one for each, and None where it is missing"
                )
        return found
