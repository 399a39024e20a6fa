"""At its defaults, each metric refuses a script or scores it sensibly."""

import unicodedata

import numpy as np
import pytest
from sacrebleu.metrics import BLEU

import textmetrics as tm
from tests.support import small
from tests.support.samples import MINILM
from tests.support.scripts import SENTENCES
from textmetrics.contract import registry
from textmetrics.core.language_codes import target_language
from textmetrics.rewards import Reward

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
FAST = "moverscore:preset=fast"
COUNTING = ["bleu", "chrf", "ter", "rouge1", "rouge2", "rougeL", "rougeLsum", "meteor"]
DISTRIBUTIONS = ["theta_i", "input_similarity", "icsi", "lexrank", "edmundson"]
READ_ALL = [*COUNTING, *DISTRIBUTIONS, FAST, "wmd"]
SMALL = [
    "enc_ref",
    "enc_doc",
    "wms",
    "sms",
    "swms",
    "pyreval",
    "dialogue_similarity",
    "adversarial",
]
TRAINED_BY_USERS = ["adem", "autojudge", "disscore", "learned_reward"]
# For these a near copy need not be worse than a copy.
COARSE = ("edmundson", "pyreval")
THAI = SENTENCES["th"]


def value(spec, candidate, reference, **options):
    return tm.score(spec, [candidate], references=[reference], **options).values[0]


def check_ranks(metric, texts):
    copies = getattr(metric, "least_references", 1)
    values = metric.score(
        texts, **{f: [[texts[0]] * copies] * 3 for f in metric.usual_fields}
    ).values
    same, near, unrelated = values if metric.higher_is_better else -values
    assert same > near or (same == near and metric.kind in COARSE)
    # Unrelated text lies over twice as far below the copy as a near copy does.
    if metric.kind == "bleurt":  # to which the near copy's one wrong word is a serious error
        assert near > 3 * unrelated
    else:
        assert near - unrelated > same - near or metric.kind in ("wms", "sms", "swms")
    assert near > unrelated


def specs():
    quick = {*READ_ALL, *SMALL, *TRAINED_BY_USERS}
    for spec in [*registry._BUILT_IN, FAST]:
        if spec not in ("huse", "exact_match"):  # one reads no text, and the other knows no "near"
            yield pytest.param(spec, marks=[] if spec in quick else [pytest.mark.full])


@pytest.mark.parametrize("spec", list(specs()))
def test_refuses_or_ranks(spec, small_options):
    own = small_options(spec) if spec in TRAINED_BY_USERS else {}
    metric = tm.load(spec, **own)
    for language, texts in SENTENCES.items():
        latin = language in ("en", "vi", "de")
        if not metric.usual_fields:
            scores = metric.score(texts)
            assert latin or (
                scores.flags["unreadable"].all() and set(scores.values) == {metric.worst}
            )
        elif spec == "bleurt":
            check_ranks(metric, texts)
        elif metric.set_level or (small.find(spec) and spec != "pyreval") or spec == "entailment":
            # These judge something other than likeness, so all that they owe is to refuse.
            if not latin:
                with pytest.raises(tm.InputError, match=r"row 0: .* script, which .* cannot read"):
                    metric.score(texts * 2, **{f: [texts[0]] * 6 for f in metric.usual_fields})
        else:
            try:
                check_ranks(metric, texts)
            except tm.InputError as error:
                assert not latin and spec not in READ_ALL and "give lang=" in str(error)


@pytest.mark.full
@pytest.mark.parametrize("spec", ["moverscore", "bertscore", FAST, "enc_doc", "wms"])
@pytest.mark.parametrize("language", ["ru", "ar", "hi", "th", "zh", "ja", "ko"])
def test_lang_chooses_a_model_that_reads_it(spec, language):
    metric = registry.resident(spec, lang="zh" if language == "zh" else "en-th")
    check_ranks(metric, SENTENCES[language])


@pytest.mark.full
def test_lang_chooses_a_model_of_inference():
    texts = SENTENCES["zh"]
    for kind, field in (("factcc", "sources"), ("entailment", "contexts")):
        same, _, unrelated = tm.score(kind, texts, lang="zh", **{field: [texts[0]] * 3}).values
        assert same > 0.5 > unrelated
    with pytest.raises(tm.InputError, match="knows only English"):
        tm.load("union", lang="de")


@pytest.mark.parametrize(
    ("spec", "candidate", "reference", "expected"),
    [
        ("rougeL", "В 2024 году бабушка испекла пирог.", "В 2024 году паром затонул.", 6 / 11),
        ("rouge1", "Bà bán cá", "Bò bơn cỏ", 0),
        ("rouge1", "กล้วยไม้", "ดอกไม้", 4 / 9),
        ("chrf", unicodedata.normalize("NFD", SENTENCES["ko"][0]), SENTENCES["ko"][0], 100),
        ("rougeLsum", "Dogs bark. Cats sleep.", "Cats sleep. Dogs bark.", 1),
        ("rougeLsum", "狗叫了。猫睡了。", "猫睡了。狗叫了。", 1),
        # Text that has a sentence on each line is taken as it is.
        ("rougeLsum", "c d. A b\ne\nf", "a b. C d\ne\nf", 4 / 6),
        ("rouge1:lang=de,use_stemmer=true", "Häuser", "Haus", 1),
    ],
)
def test_counts_by_hand(spec, candidate, reference, expected):
    assert value(spec, candidate, reference) == pytest.approx(expected)


@pytest.mark.parametrize("language", ["zh", "ja", "th"])
def test_corpus_bleu_of_a_copy(language):
    texts = SENTENCES[language]
    assert tm.score("bleu", texts, references=texts).corpus == pytest.approx(100)


def test_bleu_looks_at_the_references_of_each_row():
    english, chinese = SENTENCES["en"], SENTENCES["zh"]
    candidates = [chinese[1], english[1] + chinese[0], "I met 李明 there today.", chinese[0]]
    references = [chinese[0], english[0], "I met 李明 here today.", english[0]]
    peers = [BLEU(tokenize=name, effective_order=True) for name in ("zh", "13a", "13a", "13a")]
    rows = zip(peers, candidates, references, strict=True)
    expected = [peer.sentence_score(c, [r]).score for peer, c, r in rows]
    metric = tm.load("bleu")
    assert metric.score(candidates, references=references).values == pytest.approx(expected)
    assert metric.pairwise(candidates, references).diagonal() == pytest.approx(expected)


@pytest.mark.parametrize(
    "language", ["zh", "de", *(pytest.param(code, marks=pytest.mark.full) for code in ("ja", "ko"))]
)
def test_lang_gives_sacrebleus_numbers(language):
    texts = SENTENCES[language]
    expected = BLEU(trg_lang=language).corpus_score(texts, [[texts[0]] * 3]).score
    found = tm.score("bleu", texts, references=[texts[0]] * 3, lang=f"en-{language}")
    assert found.corpus == pytest.approx(expected)


def test_the_commands_take_lang(cli, tmp_path):
    for name, text in zip(("ref", "a", "b"), SENTENCES["zh"], strict=True):
        (tmp_path / name).write_text(f"{text}\n" * 2, "utf-8")
    shared = "--references", tmp_path / "ref", "-m", "bleu", "--lang", "en-zh"
    assert "tokenize=zh" in cli("score", "--candidates", tmp_path / "a", *shared).err
    assert "tokenize=zh" in cli("compare", tmp_path / "a", tmp_path / "b", *shared).out
    assert (
        "language code" in cli("score", "--candidates", tmp_path / "a", *shared[:-1], "Thai!").err
    )


def test_codes_of_languages():
    codes = ["zh", "en-zh", "zh-CN", "zh-cn", "zho_Hans", "EN-ZH", "eng_Latn-zho_Hans", "zh_TW"]
    assert set(map(target_language, codes)) == {"zh"}
    assert [*map(target_language, ["zh-en", "pt-BR", "chinese", 7])] == ["en", "pt", None, None]


@pytest.mark.parametrize(
    ("candidate", "reference", "most"),
    [
        ("鲨鱼", "熊猫", 0.4),
        ("a" * 101, "z" * 101, 0.4),
        (THAI[2], THAI[0], 0.4),
        ("Great 😡", "Great 😀", 0.95),
        ("Bà bán cá", "Ba bàn cà", 0.95),
        ("-5", "5", 0.95),
        ("x > 3", "x < 3", 0.95),
        ("14.3", "3.14", 0.95),
        ("C#", "C++", 0.95),
    ],
)
def test_static_vectors_compare_the_rest_by_spelling(candidate, reference, most):
    assert value(FAST, candidate, reference) < most < value(FAST, reference, reference) == 1
    assert value("wmd", candidate, reference) > 0.1
    credit = Reward(FAST).credit(None, [candidate], reference=[reference])[0]
    assert credit.offsets.min() == 0 and credit.offsets.max() == len(candidate)


def test_markdown_is_no_sign():
    assert (
        value(FAST, "> **Fog** delayed\n- the `ferry` | ## today", "Fog delayed the ferry today")
        == 1
    )


def test_an_encoder_tells_unknown_pieces_apart():
    options = {"encoder": MINILM, "layers": 2}
    assert value("bertscore", "Great 😡", "Great 😀", **options) < 0.9
    assert value("bertscore", "Great 😡", "Great 😡", **options) == pytest.approx(1)
    assert value("bertscore", "Great 😡", "Great 😀", **options, unknown="ignore") == pytest.approx(
        1
    )


def test_an_unreadable_candidate_scores_low_and_an_unreadable_reference_earns_nothing():
    metric, english = tm.load("enc_ref"), SENTENCES["en"][0]
    with pytest.warns(tm.TextmetricsWarning, match="1 of 2 rows have a candidate that the model"):
        scores = metric.score([THAI[0], english + " 李明"], references=[english] * 2)
    assert scores.values[0] == -1 and scores.values[1] > 0.9
    assert metric.pairwise([THAI[0]], [english]) == -1
    with pytest.warns(tm.TextmetricsWarning, match="Thai script, .* give lang="):
        assert Reward(metric)(None, [THAI[2]], reference=[THAI[0]]) == [None]


def test_a_suite_gives_each_metric_its_own_reading():
    both = ["enc_ref", "enc_ref:unknown=ignore,name=raw"]
    texts = {"candidates": [THAI[0]], "references": [SENTENCES["en"][0]]}
    together = tm.load(both).score(**texts)
    alone = [tm.load(spec).score(**texts).values for spec in both]
    assert np.array_equal([scores.values for scores in together.values()], alone)


@pytest.mark.parametrize(
    ("signature", "candidate", "reference", "expected"),
    [
        (
            "chrf:char_order=6,word_order=0,beta=2.0,lowercase=false,whitespace=false,"
            "eps_smoothing=false",
            *("e\u0301", "é", 0),
        ),
        (
            "rouge1:tokenize=ascii,use_stemmer=false,measure=f1,multi_reference=max",
            *("Bà bán cá", "Bò bơn cỏ", 1),
        ),
        (
            "moverscore:preset=fast,encoder=sentence-transformers/all-MiniLM-L6-v2,"
            "revision=1110a243fdf4706b3f48f1d95db1a4f5529b4d41,static=true,dtype=float32,"
            "max_tokens=2048,overflow=truncate,idf=builtin@4b5b111c8494dac0,ngram=1,"
            "stop_words=none,subwords=all,punctuation=drop,neighbors=0.75,brevity=0.375,"
            "solver=exact,multi_reference=mean",
            *("鲨鱼", "熊猫", 1),
        ),
    ],
)
def test_a_signature_of_the_first_release_keeps_its_numbers(
    signature, candidate, reference, expected
):
    assert tm.load(signature).signature == signature
    assert value(signature, candidate, reference) == expected


@pytest.mark.parametrize(("same", "other"), [("No, it is not.", "He did."), ("1969", "1 968")])
def test_a_text_of_stop_words_or_numbers_is_no_blank(same, other):
    assert value("wmd", same, same) == 0 < value("wmd", other, same)
    assert value("wms", same, same) == 1 > value("wms", other, same) > 0
