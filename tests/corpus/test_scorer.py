import pickle

import numpy as np
import pyarrow as pa
import pytest

from textmetrics import InputError
from textmetrics.corpus import Scorer

pytestmark = [pytest.mark.usefixtures("toy"), pytest.mark.filterwarnings("ignore:.*flag 'empty")]

BATCH = {"prediction": ["a b", "a", ""], "reference": ["a", "a", "b"]}
SCORED = BATCH | {"toy": [0.5, 1, 0], "toy.words": [2, 1, 0], "toy.flags": [[], [], ["empty"]]}


def test_a_dict_of_arrays_is_not_written_to():
    batch = {name: np.array(values, object) for name, values in BATCH.items()}
    scored = Scorer("toy")(batch)
    assert {name: values.tolist() for name, values in scored.items()} == SCORED
    assert list(batch) == list(BATCH)


def test_arrow_has_the_announced_schema_whatever_the_rows():
    scorer, table = pickle.loads(pickle.dumps(Scorer("toy"))), pa.table(BATCH)
    assert scorer(table).to_pydict() == SCORED
    assert scorer(table[:0]).schema == scorer.schema(table.schema)
    # As Spark's mapInArrow calls it.
    batches = list(scorer(iter(table.to_batches(max_chunksize=1))))
    assert all(batch.schema == scorer.schema(table.schema) for batch in batches)
    assert pa.Table.from_batches(batches).to_pydict() == SCORED


def test_named_columns_and_skipped_rows():
    batch = {"x": ["a b", None], "y": ["a", "a"], "z": ["b", None]}
    columns = {"candidate": "x", "references": ["y", "z"]}
    scored = Scorer("toy", columns=columns, on_error="skip", scale=3)(pa.table(batch)).to_pydict()
    assert scored["toy"] == [3, None]
    assert scored["error"][0] is None
    assert "missing" in scored["error"][1]
    with pytest.raises(InputError, match="row 1: "):
        Scorer("toy", columns=columns)(batch)
    with pytest.raises(InputError, match=r"columns=\{'candidate': NAME\}"):
        Scorer("toy")(batch)
    with pytest.raises(InputError, match="two columns named 'toy'"):
        Scorer("toy")(SCORED)


def test_weights_that_would_depend_on_the_batch_are_refused(tiny_vectors):
    with pytest.raises(InputError, match="each batch alone"):
        Scorer("moverscore", encoder=tiny_vectors, idf="references")


@pytest.mark.full
def test_pandas_keeps_its_index():
    import pandas as pd

    scored = Scorer("toy")(pd.DataFrame(BATCH, index=[7, 5, 3]))
    assert (scored.to_dict("list"), list(scored.index)) == (SCORED, [7, 5, 3])


@pytest.mark.full
def test_datasets_map_and_its_cache_key():
    import datasets

    dataset = datasets.Dataset.from_dict(BATCH)
    first, second = (dataset.map(Scorer("toy"), batched=True, batch_size=1) for _ in range(2))
    assert first.to_dict() == SCORED
    assert first._fingerprint == second._fingerprint
    late = datasets.Dataset.from_dict({"hyp": ["a", None], "ref": ["a", "a"]})
    assert late.map(Scorer("toy", on_error="skip"), batched=True, batch_size=1)["toy"] == [1, None]
    only = dataset.map(Scorer("toy"), batched=True, remove_columns=list(BATCH))
    assert only.column_names == ["toy", "toy.words", "toy.flags"]
