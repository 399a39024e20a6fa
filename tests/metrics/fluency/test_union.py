import numpy as np
import pytest
from scipy.special import expit, logit

import textmetrics as tm
from tests.support.small.stories import SMALL, ramblings, stories
from textmetrics.core.ragged import Ragged
from textmetrics.embedders.checkpoint import Checkpoint
from textmetrics.text.perturb import perturb
from textmetrics.training import train

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
FAST = {**SMALL, "rate": 0.01, "encoder_rate": 0.005}


def separation(metric, good, bad):
    """The share of all pairs that are in the right order."""
    return (metric.score(good).values[:, None] > metric.score(bad).values).mean()


@pytest.fixture(scope="module")
def trained(tiny_model, tmp_path_factory):
    settings = {**FAST, "encoder": tiny_model("bert"), "steps": 80, "tagger": "none"}
    return train("union", {"text": stories(120)}, tmp_path_factory.mktemp("union"), **settings)


@pytest.fixture(scope="module")
def union(trained):
    return tm.load("union", checkpoint=trained, repetition=0)


def test_union_learns_to_tell_new_stories_from_damaged_ones(union):
    good = stories(40, seed=1)
    bad = [result.text for result in perturb(good, "union", tagger="none")]
    assert separation(union, good, bad) > 0.85


def test_the_score_equals_one_from_transformers(union, trained, tiny_model):
    import torch
    from transformers import AutoModel, AutoTokenizer

    checkpoint, story = Checkpoint.load(trained), "It was open. Now it is not."
    changes, head = checkpoint.part("encoder"), checkpoint.part("head")
    model = AutoModel.from_pretrained(tiny_model("bert")).eval().requires_grad_(False)
    for name, weight in model.named_parameters():
        if f"{name}.up" in changes:
            up, down = (torch.tensor(changes[f"{name}.{part}"]).float() for part in ("up", "down"))
            weight += up @ down
        elif name in changes:
            weight.copy_(torch.tensor(changes[name]))
    ids = AutoTokenizer.from_pretrained(tiny_model("bert"))(story, return_tensors="pt")
    states = model(**ids).last_hidden_state[0].numpy()
    pooled = (np.concatenate([states[0], states.mean(0)]) - head["centre"]) / head["spread"]
    raw = pooled @ head["weight"] + head["bias"][0]
    value = tm.load(union.signature, temperature=8).score([story]).values[0]
    assert value == pytest.approx(expit(raw / 8), abs=1e-4)


def test_case_tokenisation_and_names_do_not_move_the_score(union):
    spellings = [
        "Ann wanted Tom's kite. It wasn't open!",
        "ben wanted maria 's kite . it was n't open !",
        "[FEMALE] wanted [MALE] 's kite . it was n't open !",
        "ANN WANTED TOM’S KITE.\nIT WASN’T OPEN!",
    ]
    assert len({union.score([text]).values[0] for text in spellings}) == 1


def test_only_the_candidate_is_read(union):
    texts = stories(2)
    with_others = union.score(texts, references=["a", "b"], contexts=["c", "d"])
    assert (with_others.values == union.score(texts).values).all()


def test_only_repetition_beyond_the_usual_is_charged(union):
    texts = [*stories(1), "It was open. " * 10]
    plain = union.score(texts).values
    charged = tm.load(union.signature.replace("repetition=0.0", "repetition=3")).score(texts).values
    # Of 42 pieces, 35 end a bigram that was there before.
    charges = np.array([0, 3 * ((35 - 8) / 42 - 0.04) / 1.5])
    assert logit(charged) == pytest.approx(logit(plain) - charges)


def test_int8_is_close(union):
    narrow = tm.load(union.signature.replace("float32", "int8"))
    texts = stories(4, seed=2) + ramblings(4)
    assert 0 < abs(narrow.score(texts).values - union.score(texts).values).max() < 0.1


def test_an_overlong_story_is_flagged_or_refused_by_row(union):
    texts = ["Short.", "Short.", "It was open. " * 40]
    cutting = tm.load(union.signature, overflow="truncate")
    assert cutting.score(texts).flags["truncated"].tolist() == [False, False, True]
    with pytest.raises(tm.InputError, match=r"row 2: .* more than 64 tokens"):
        tm.load(union.signature.replace("=window", "=error")).score(texts)


def test_explain_charges_each_sentence_what_leaving_it_out_gains(union):
    sentences = ["Ann wanted a kite.", "<b>It was not open.</b>!", "Now the kite is home."]
    explanation = union.explain(" ".join(sentences))
    shorter = [" ".join(s for s in sentences if s != left_out) for left_out in sentences[1:]]
    assert explanation.sentences == sentences
    costs = union.score(shorter).values - explanation.score
    assert explanation.costs == pytest.approx([0, *costs], abs=1e-5)
    assert explanation.worst == 1 + costs.argmax()
    assert f"entence {explanation.worst + 1} " in str(explanation)
    page = explanation.to_html()
    assert page.count("<mark") == 1 and "&lt;b&gt;It was" in page


def test_explain_takes_any_story(union, tmp_path):
    assert union.explain("").worst is None and union.explain("One sentence.").worst is None
    assert len(union.explain("It was open. " * 50).sentences) == 50
    long = tm.load(union.signature, overflow="truncate").explain("It was open. " * 5000)
    assert long.truncated and len(long.sentences) == 15
    pytest.importorskip("matplotlib")
    assert len(long.plot(tmp_path / "costs.svg").axes[0].patches) == 15


@pytest.mark.parametrize("whole", [True, False])
def test_reconstruction_predicts_the_original_position_by_position(whole):
    import torch

    from textmetrics.nn.story import Reconstruction

    torch.manual_seed(0)
    table, states = torch.randn(9, 3), torch.randn(6, 5)
    head = Reconstruction(5, table.numpy(), whole)
    torch.nn.init.normal_(head.project.weight)
    ids, originals = [[1, 2, 3, 4], [5, 6]], [[1, 7, 3], [5, 8, 0]]
    pieces = list(range(9)) if whole else [1, 3, 5, 7, 8]
    logs = (head.project(states) @ table[pieces].T).log_softmax(1).detach()
    expected = [
        -np.mean([logs[row, pieces.index(piece)] for row, piece in story])
        for story in ([(0, 1), (1, 7), (2, 3)], [(4, 5), (5, 8)])
    ]
    found = head(states, Ragged.pack(ids, np.int32), Ragged.pack(originals, np.int32))
    assert found.tolist() == pytest.approx(expected, rel=1e-5)


def test_one_command_trains_with_antonyms_and_each_loss_counts(cli, tiny_model, tmp_path):
    data, edges = tmp_path / "stories.txt", tmp_path / "edges.tsv"
    data.write_text("\n".join(stories(20)))
    edges.write_text("Antonym\topen\tclosed\n")
    common = [data, "--encoder", tiny_model("bert"), "--graph", edges, "--steps", 3]
    common += ["--set", "tagger=none", "--set", "checks=1"]
    runs = {"with": [], "without": ["--set", "reconstruction=0"], "paper": ["--recipe", "paper"]}
    for name, more in runs.items():
        result = cli("train", "union", *common, *more, "--out", tmp_path / name)
        assert result.status == 0, result.err
    assert "Antonyms: for 2 terms" in (tmp_path / "with" / "card.md").read_text()
    scores = {tm.score("union", ["Hi there."], checkpoint=tmp_path / n).values[0] for n in runs}
    assert len(scores) == 3


@pytest.mark.full
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-3), ("int8", 0.04)])
def test_the_shipped_checkpoint_keeps_its_numbers(dtype, tolerance):
    lost, looked = "Ann lost her key.", "She looked everywhere."
    found, glad = "At last she found it in her coat.", "She was glad."
    expected = {
        f"{lost} {looked} {found} {glad}": 0.8796,
        f"[FEMALE] lost her key . she looked everywhere . {found.upper()} {glad}": 0.8796,
        f"{lost} {looked} The soup needed more salt. At last she found it.": 0.1490,
        f"{lost} {glad} {found} {looked}": 0.2395,
        f"{lost} {looked} {looked} {looked}": 0.0013,
        f"{lost} She did not look everywhere. {found} She was not glad.": 0.0022,
    }
    values = tm.load("union", dtype=dtype).score(list(expected)).values
    assert values == pytest.approx(list(expected.values()), abs=tolerance)


def test_data_without_stories_is_refused(tmp_path):
    with pytest.raises(tm.InputError, match="no story of two sentences"):
        train("union", {"text": ["One.", "Two."]}, tmp_path)


def test_disscore_asks_to_be_trained():
    with pytest.raises(tm.InputError, match="textmetrics train disscore"):
        tm.load("disscore")


@pytest.mark.parametrize(
    "data",
    [
        {"text": stories(30), "generated": ramblings(30)},
        {"references": stories(30), "candidate": ramblings(30)},
        {"story": stories(20) + ramblings(40), "label": [1] * 20 + [0] * 40},
    ],
)
def test_disscore_learns_from_each_shape_of_data(data, tiny_model, tmp_path):
    train("disscore", data, tmp_path, encoder=tiny_model("bert"), steps=10, **FAST)
    metric = tm.load("disscore", checkpoint=tmp_path)
    assert metric.score(stories(10, 1)).values.min() > 0.5
    assert metric.score(ramblings(10, 1)).values.max() < 0.5


def test_disscore_learns_from_what_a_model_writes(tiny_model, tmp_path):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from textmetrics.training.examples.stories import sentences_of
    from textmetrics.training.examples.story_generator import StoryGenerator

    writer = str(tmp_path / "writer")
    torch.manual_seed(0)
    AutoModelForCausalLM.from_pretrained(tiny_model("gpt2")).save_pretrained(writer)
    AutoTokenizer.from_pretrained(tiny_model("gpt2")).save_pretrained(writer)
    settings = {**FAST, "encoder": tiny_model("bert"), "steps": 15, "generator": writer}
    out = train("disscore", {"text": stories(30)}, tmp_path / "out", **settings)

    new, generator = (
        [sentences_of([s]) for s in stories(8, 1)],
        StoryGenerator(writer, 40, "cpu", 1),
    )
    pairs = generator.contrasts(new, np.random.default_rng(0))
    assert pairs == generator.contrasts(new, np.random.default_rng(0))
    assert all(a != b and a.partition(".")[0] == b.partition(".")[0] for a, b in pairs)
    assert separation(tm.load("disscore", checkpoint=out), *zip(*pairs, strict=True)) > 0.9


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ({"text": stories(9)}, {}, "no generated stories.*generator=NAME"),
        ({"text": stories(9), "label": [1] * 9}, {}, "no generated story"),
        ({"text": stories(9), "label": [1] * 8 + [2]}, {}, "row 8: label is 2"),
        ({"text": stories(9), "generated": ramblings(9)}, {"generator": "x"}, "already"),
        ({"text": stories(9), "generated": ramblings(9)}, {"top_k": 3}, "top_k has no effect"),
    ],
)
def test_disscore_refuses_data_that_cannot_teach_it(data, settings, message, tmp_path):
    with pytest.raises(tm.InputError, match=message):
        train("disscore", data, tmp_path, **settings)
