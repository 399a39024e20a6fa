import gzip
import json
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.quality import saved, table
from benchmarks.quality.entries import Entry, all_entries
from benchmarks.quality.sets import SETS
from textmetrics import Metric
from textmetrics.contract.scores import Measured

BY_NAME = {rated.name: rated for rated in SETS}


@pytest.fixture
def length():
    class Length(Metric):
        kind, needs, higher_is_better = "length", (), False
        seen = []  # noqa: RUF012

        def configure(self, options):
            options.integer("variant", 0, 0, 9)

        def measure(self, rows):
            if "stop" in rows.candidates:
                raise KeyboardInterrupt
            self.seen.extend(rows.candidates)
            return Measured(np.array([len(text) for text in rows.candidates], float))

    return Length


def write(folder, name, records):
    (folder / f"{name}.jsonl.gz").write_bytes(
        gzip.compress("\n".join(map(json.dumps, records)).encode())
    )


def test_a_stopped_run_resumes_and_other_settings_do_not_reuse_its_scores(
    length, tmp_path, monkeypatch
):
    monkeypatch.setattr(saved, "CHUNK_ROWS", 2)
    with pytest.raises(KeyboardInterrupt):
        saved.saved_scores([length()], {"candidates": ["a", "bb", "stop"]}, tmp_path)
    (so_far,) = saved.saved_scores([length()], {"candidates": ["a", "bb", "c"]}, tmp_path, False)
    np.testing.assert_equal(so_far, [1, 2, np.nan])
    (values,) = saved.saved_scores([length()], {"candidates": ["a", "bb", "ccc"]}, tmp_path)
    assert (values.tolist(), length.seen) == ([1, 2, 3], ["a", "bb", "ccc"])
    saved.saved_scores([length(variant=1)], {"candidates": ["a", "bb"]}, tmp_path)
    assert length.seen[3:] == ["a", "bb"]


def test_a_section_has_the_mean_over_groups_beside_the_published_figure(length, tmp_path):
    sizes, ratings = np.random.default_rng(0).integers(1, 30, size=(2, 20)).tolist()
    rows = enumerate(zip(sizes, ratings, strict=True))
    write(
        tmp_path,
        "wmt17_da",
        [{"subset": k % 2, "candidate": "x" * n, "human": {"da": y}} for k, (n, y) in rows],
    )
    expected = -np.mean([stats.pearsonr(sizes[k::2], ratings[k::2])[0] for k in (0, 1)])
    near = Entry("near", length, ["wmt17_da"], {"wmt17_da": [expected + 0.01]})
    far = replace(near, label="far", published={"wmt17_da": [expected + 0.03]})
    rated = BY_NAME["wmt17_da"]
    measured = table.measure(rated, [near, far], tmp_path, tmp_path / "cache")
    text = table.section(rated, [near, far], table.results_table(rated, measured).splitlines())
    assert table.signatures_of(measured) == dict.fromkeys(("near", "far"), length().signature)
    assert table.section(rated, [near, far], table.on_page(table.page([text]), rated)) == text
    assert f"| near | 20 | {expected:.3f} [" in text
    assert f"| {expected + 0.01:.3f} |" in text
    assert f"| **{expected + 0.03:.3f}** |" in text


def test_sets_of_labels_and_of_pairs_follow_their_protocols(length, tmp_path):
    write(tmp_path, "factcc_val", [{"candidate": "x" * n, "label": int(n < 3)} for n in (1, 2, 5)])
    write(tmp_path, "factcc_test", [{"candidate": "x" * n, "label": int(n < 5)} for n in (3, 4, 6)])
    write(
        tmp_path, "falke_ranking", [{"correct": "x" * n, "incorrect": "xx"} for n in (1, 1, 1, 3)]
    )
    for name, expected in (("factcc_test", [0.75, 1]), ("falke_ranking", [0.25])):
        (line,) = table.measure(BY_NAME[name], [Entry("l", length, [name])], tmp_path, tmp_path)
        assert [figure.value for figure in line.figures] == expected


def test_every_entry_names_known_sets():
    assert {name for entry in all_entries() for name in (*entry.sets, *entry.published)} <= set(
        BY_NAME
    )


def test_the_page_and_its_signatures_are_what_the_entries_give(tmp_path, monkeypatch):
    """With ``--keep`` and no data, so an entry that the page lacks fails."""
    files = [table.PAGE, table.PAGE.with_name(table.SIGNATURES)]
    copies = [shutil.copy(path, tmp_path) for path in files]
    monkeypatch.setattr(sys, "argv", ["table", str(tmp_path), "--keep", "--out", copies[0]])
    table.main()
    for path in files:
        assert (tmp_path / path.name).read_text("utf-8") == path.read_text("utf-8")
