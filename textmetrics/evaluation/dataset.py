"""The rows that ``correlate`` and ``compare`` work on, their groups, and each group's metrics."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from textmetrics.contract.metric import Metric
from textmetrics.contract.registry import load
from textmetrics.contract.suite import Suite
from textmetrics.core.arrays import Ints
from textmetrics.core.errors import InputError
from textmetrics.core.language_codes import target_language
from textmetrics.core.ragged import Ragged, offsets_of
from textmetrics.core.spec import parse_spec
from textmetrics.evaluation.scoring import listed
from textmetrics.io.rated import RatedRows
from textmetrics.io.systems.wmt_folder import WmtFolder
from textmetrics.ngrams.tokens import distinct

MAX_GROUPS = 1000
Names = str | Sequence[str] | None


def coded(rows: RatedRows, column: str) -> tuple[list[str], Ints]:
    """The distinct labels in order of appearance, and each row's place among them."""
    labels = rows.labels(column)
    if None in labels:
        raise InputError(f"{rows.place(labels.index(None))}: {column} is missing; fill it in")
    return cast(tuple[list[str], Ints], distinct(labels))


def _groups(rows: RatedRows, column: str | None) -> dict[str | None, Ints]:
    if column is None:
        return {None: np.arange(len(rows))}
    names, places = coded(rows, column)
    if len(names) > MAX_GROUPS:
        raise InputError(
            f"{column} has {len(names):,} values, and the limit is {MAX_GROUPS:,} groups; "
            "for a mean over many documents name the column with --item instead"
        )
    members = Ragged(np.argsort(places, kind="stable"), offsets_of(np.bincount(places)))
    return dict(zip(names, members, strict=True))


@dataclass(frozen=True)
class Dataset:
    """Without a ``group`` column, all rows are in the group None.

    ``scores`` are the columns of ready scores. ``languages`` is None but for a WMT folder.
    """

    rows: RatedRows
    group: str | None
    groups: dict[str | None, Ints]
    scores: list[str]
    notes: list[str]
    languages: dict[str | None, str | None] | None = None

    @classmethod
    def open(
        cls,
        data: Any,
        *,
        columns: Mapping[str, Names] | None = None,
        where: Names = None,
        group: str | None = None,
        scores: Names = None,
        pairs: Names = None,
        reference_names: Names = None,
        human: Sequence[str] | None = None,
    ) -> Dataset:
        """``human`` is as in :meth:`WmtFolder.read`."""
        folder = data if isinstance(data, WmtFolder) else WmtFolder.at(data)
        if folder is None:
            if pairs or reference_names:
                raise InputError(
                    "--pair and --reference-name choose from a folder that holds system-outputs; "
                    "for rows, use --where and --column"
                )
            rows = data if isinstance(data, RatedRows) else RatedRows.of(data, columns)
            rows = rows.where(listed(where))
            return cls(rows, group, _groups(rows, group), listed(scores), [])
        if columns:
            raise InputError(f"the files of {folder.root} have no columns; leave out --column")
        rows, names = folder.read(listed(pairs), listed(reference_names), listed(scores), human)
        rows, group = rows.where(listed(where)), group or "pair"
        groups = _groups(rows, group)
        if group != "pair" and len(set(rows.labels("pair"))) > 1:
            raise InputError(
                f"grouping by {group} would mix language pairs; choose one with --pair"
            )
        languages = {
            name: target_language(rows.records[members[0]]["pair"])
            for name, members in groups.items()
        }
        return cls(rows, group, groups, names, list(folder.notes), languages)

    def load_metrics(
        self, specs: Any, threads: int | None, lang: str | None
    ) -> dict[str | None, list[Metric]]:
        """For each group, metrics of distinct names. One that is loaded already stays as it is."""
        specs = listed(specs)
        if lang is not None and not (specs and all(isinstance(spec, str) for spec in specs)):
            raise InputError(
                "lang sets the defaults of metrics that are given as specs; leave it out"
            )

        def load_each(spec: Any, language: str | None) -> list[Metric]:
            if not isinstance(spec, str):
                return listed(load(spec))
            language = lang or parse_spec(spec)[1].get("lang", language)
            return listed(load(spec, threads=threads, lang=language))

        languages = self.languages or dict.fromkeys(self.groups)
        loaded = {
            language: listed(Suite(m for spec in specs for m in load_each(spec, language)))
            for language in dict.fromkeys(languages.values())
            if specs
        }
        return {group: loaded.get(language, []) for group, language in languages.items()}
