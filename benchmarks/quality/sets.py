"""The reporting sets: how each is evaluated, and where it comes from."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class RatedSet:
    """``name`` is the file NAME.jsonl.gz. The figures are each aspect under each statistic.

    With ``group``, metrics are fitted and correlated within each group. The mean over groups is
    reported, or with ``each_group`` the groups themselves. A ``sample`` is another file's name and
    how many of its articles to draw, with the seed 0.
    """

    name: str
    title: str
    protocol: str
    origin: str
    terms: str
    aspects: tuple[str, ...] = ()
    statistics: tuple[str, ...] = ("spearman",)
    level: str = "segment"
    group: str | None = None
    each_group: bool = False
    where: tuple[str, ...] = ()
    threshold_from: str | None = None
    pair: tuple[str, str] | None = None
    sample: tuple[str, int] | None = None


_BARTSCORE = "`neulab/BARTScore` at `248f511cb34a`"
_UNION = "Guan and Huang 2020. `thu-coai/UNION` at `b43a6db9cdee`"
_DATA_TO_TEXT = {
    "protocol": "Spearman's rho with the raters' median, over all rows.",
    "aspects": ("informativeness", "naturalness", "quality"),
    "terms": "Apache-2.0",
}
_STORIES = {
    "protocol": "Pearson's r with the share of raters who found the story reasonable.",
    "aspects": ("reasonable",),
    "statistics": ("pearson",),
}

SETS = [
    RatedSet(
        "wmt17_da",
        "WMT17",
        "Translations into English. Pearson's r with direct assessments, as the mean over seven "
        "language pairs. IDF is fitted on each pair's references.",
        "Bojar et al. 2017. `cyr19/MENLI` at `911238d47028`, `experiments/datasets/WMT17/`; the 24 "
        "zh-en ROCMT outputs from `AIPHES/ACL20-Reference-Free-MT-Evaluation` at `2026e18c8874`",
        "MIT",
        ("da",),
        ("pearson",),
        group="subset",
    ),
    RatedSet(
        "tac2008",
        "TAC-2008",
        "Summaries by systems only, with four references each. Correlated within each topic, then "
        "averaged over the topics.",
        "NIST (Dang and Owczarzak). `AIPHES/emnlp19-moverscore` at `0459a3b3b3bd`, "
        "`examples/data/tac.08.mds.gen.resp-pyr`",
        "MIT; NIST distributes the data under a user agreement",
        ("pyramid", "responsiveness"),
        ("pearson", "spearman"),
        level="document",
        where=("subset!=human",),
    ),
    RatedSet(
        "bagel",
        "BAGEL",
        origin=f"Novikova et al. 2017. {_BARTSCORE}, `D2T/BAGEL/data.pkl`, "
        "without repeated references",
        **_DATA_TO_TEXT,
    ),
    RatedSet(
        "sfhotel",
        "SFHOTEL",
        origin=f"Novikova et al. 2017. {_BARTSCORE}, `D2T/SFHOT/data.pkl`, "
        "without repeated references",
        **_DATA_TO_TEXT,
    ),
    RatedSet(
        "realsumm",
        "REALSumm",
        "Kendall's tau with the pyramid recall within each article, averaged over the articles, as "
        "Peyrard (2019) measures θ_I. His figures are for TAC-2008 and TAC-2009, whose source "
        "documents need an agreement with NIST, so θ_I and its baselines are not run on those.",
        f"Bhandari et al. 2020. {_BARTSCORE}, `SUM/REALSumm/data.pkl`",
        "Apache-2.0; the articles remain their publishers'",
        ("litepyramid_recall",),
        ("kendall",),
        level="document",
    ),
    RatedSet(
        "summeval",
        "SummEval",
        "Spearman's rho with the experts' mean within each article, averaged over the articles.",
        f"Fabbri et al. 2021. {_BARTSCORE}, `SUM/SummEval/data.pkl`",
        "Apache-2.0; the articles remain their publishers'",
        ("coherence", "consistency", "fluency", "relevance"),
        level="document",
    ),
    RatedSet(
        "grade_eval",
        "GRADE's dialogues",
        "Spearman's rho with the raters' mean coherence, within each corpus.",
        "Huang et al. 2020. `li3cmz/GRADE` at `c6cec028e1b4`, `evaluation/`",
        "Not stated; DailyDialog is CC BY-NC-SA 4.0",
        ("coherence",),
        group="subset",
        each_group=True,
    ),
    RatedSet(
        "union_roc",
        "UNION's ROCStories",
        origin=f"{_UNION}, `Data/ROCStories/ant_data/`",
        terms="Not stated; ROCStories is given out on registration",
        **_STORIES,
    ),
    RatedSet(
        "union_wp",
        "UNION's WritingPrompts",
        origin=f"{_UNION}, `Data/WritingPrompts/ant_data/`",
        terms="Not stated",
        **_STORIES,
    ),
    RatedSet(
        "factcc_test",
        "FactCC",
        "Claims labelled as consistent with an article or not. Thresholds come from `factcc_val`.",
        "Kryscinski et al. 2020, paired with articles as in Laban et al. 2022. "
        "`leadawon/FIZZ_dawon` at `259f8de587fa`, `data_ek/factcc_test.pkl` and `factcc_val.pkl`",
        "Apache-2.0; the articles remain their publishers'",
        ("label",),
        ("balanced_accuracy", "auc"),
        threshold_from="factcc_val",
    ),
    RatedSet(
        "falke_ranking",
        "Falke's sentence ranking",
        "How often the incorrect sentence scores at least as high as the correct one.",
        f"Falke et al. 2019. {_BARTSCORE}, `SUM/Rank19/data.pkl`",
        "Apache-2.0",
        statistics=("error_rate",),
        pair=("correct", "incorrect"),
    ),
    RatedSet(
        "qags",
        "QAGS",
        "Pearson's r with the share of sentences that most raters accepted, within each corpus.",
        "Wang et al. 2020. `W4ngatang/qags` at `47798e9b6334`, `data/mturk_cnndm.jsonl` and "
        "`mturk_xsum.jsonl`",
        "Not stated; the articles remain their publishers'",
        ("consistency",),
        ("pearson",),
        group="subset",
        each_group=True,
    ),
]


def _add_sample(name: str, articles: int) -> None:
    place = [rated.name for rated in SETS].index(name)
    whole = SETS[place]
    protocol = (
        f"As above, on {articles} of the articles, drawn with the seed 0, for the metrics that "
        "read each summary once for every question."
    )
    names = {"name": f"{name}_sample", "title": f"{whole.title}, {articles} articles"}
    SETS.insert(place + 1, replace(whole, **names, protocol=protocol, sample=(name, articles)))


_add_sample("realsumm", 12)
_add_sample("summeval", 5)
