"""What the edits of meaning know of each language."""

from __future__ import annotations

from typing import NamedTuple


class Rules(NamedTuple):
    """Words are in lower case.

    Attributes:
        negations: Patterns with their replacements. The first list takes a negation away, and
            serves wherever it applies; the second adds one.
        opposites, pronouns: Groups of words, each of which can stand for another.
        numbers: One such group.
    """

    negations: tuple[list[tuple[str, str]], list[tuple[str, str]]]
    opposites: list[list[str]]
    pronouns: list[list[str]]
    numbers: list[str]


def _groups(text: str) -> list[list[str]]:
    return [group.split("/") for group in text.split()]


_ENGLISH = Rules(
    (
        [
            (r"\bcan(?:not|['’]t)\b", "can"),
            (r"\bwon['’]t\b", "will"),
            (r"\b(\w{2,})n['’]t\b", r"\1"),
            (r" not\b(?! only)", ""),
            (r"\bnever\b", "always"),
            (r"\bwithout\b", "with"),
            (r"\bno (?=\w)", "some "),
            (r"\bnothing\b", "everything"),
            (r"\b(?:un|im|il|dis)(?=(?:able|likely|possible|legal|usual|agree|known|fair))", ""),
        ],
        [
            (r"\b(is|are|was|were|will|would|could|should|must|may|might)\b", r"\1 not"),
            (r"\b(is|are|was|were|would|could|should)\b", r"\1n't"),
            (r"\b(has|have|had)(?= (?:been|\w+e[dn])\b)", r"\1 not"),
            (r"\bcan\b", "cannot"),
            (r"(?<!was|ere| is|are|een|has|ave|had|the| be) (\w{3,}ed|said|told)\b", r" never \1"),
            (r"\bsaid\b", "did not say"),
            (r"\b(i|we|you|they) (think|know|want|need|see|like|believe)\b", r"\1 don't \2"),
            (r"\bwith\b", "without"),
            (r"\b(?=(?:able|likely|usual|known|fair|safe|clear|necessary|expected)\b)", "un"),
        ],
    ),
    _groups(
        "good/bad better/worse best/worst high/low higher/lower highest/lowest large/small "
        "larger/smaller largest/smallest big/tiny more/less most/least many/few long/short "
        "longer/shorter before/after above/below early/late earlier/later first/last new/old "
        "young/elderly increase/decrease increased/decreased increases/decreases rose/fell "
        "rise/fall rising/falling up/down win/lose won/lost winning/losing victory/defeat "
        "buy/sell bought/sold open/closed opened/shut start/stop started/stopped began/ended "
        "beginning/end always/rarely often/seldom true/false right/wrong positive/negative "
        "strong/weak easy/hard simple/complex fast/slow quickly/slowly rich/poor cheap/expensive "
        "safe/dangerous accept/reject accepted/rejected allowed/banned confirmed/denied "
        "success/failure succeeded/failed support/oppose supported/opposed inside/outside "
        "north/south east/west northern/southern public/private same/different similar/distinct "
        "common/rare major/minor maximum/minimum men/women man/woman male/female boy/girl "
        "father/mother son/daughter husband/wife love/hate happy/sad hot/cold day/night "
        "morning/evening yesterday/tomorrow next/previous future/past alive/dead full/empty "
        "improved/worsened reduce/raise reduced/raised include/exclude included/excluded "
        "presence/absence acute/chronic important/trivial everyone/nobody friend/enemy "
        "war/peace arrived/departed gave/took profit/loss guilty/innocent near/far"
    ),
    _groups("he/she his/her him/her himself/herself we/they our/their us/them my/your mr/mrs"),
    [
        "two",
        "three",
        "four",
        "five",
        "six",
        "seven",
        "eight",
        "nine",
        "ten",
        "twelve",
        "twenty",
        "thirty",
        "fifty",
        "hundred",
        "thousand",
        "million",
        "billion",
    ],
)

_GERMAN = Rules(
    (
        [
            (r" nicht\b(?! nur)", ""),
            (r"\bk(ein(?:e[mnrs]?)?)\b", r"\1"),
            (r"\bnie(?:mals)?\b", "immer"),
            (r"\bohne\b", "mit"),
            (r"\bnichts\b", "alles"),
        ],
        [
            (r"\b(ist|sind|war|waren|wird|wurde|wurden|kann|können|hat|haben)\b(?= )", r"\1 nicht"),
            (r"(?<= )(ein(?:e[mnr]?)?)(?= )", r"k\1"),
            (r"(?<= )(ge\w{3,}(?:t|en))\b", r"nicht \1"),
            (r"\bmit(?= )", "ohne"),
        ],
    ),
    _groups(
        "gut/schlecht gute/schlechte besser/schlechter hoch/niedrig hohe/niedrige hohen/niedrigen "
        "höher/niedriger groß/klein große/kleine großen/kleinen größer/kleiner mehr/weniger "
        "viele/wenige viel/wenig lang/kurz vor/nach über/unter früh/spät früher/später "
        "erste/letzte ersten/letzten neu/alt neue/alte neuen/alten gewonnen/verloren "
        "kaufen/verkaufen immer/selten häufig/selten richtig/falsch positiv/negativ stark/schwach "
        "einfach/schwierig schnell/langsam sicher/gefährlich erhöht/verringert stieg/sank "
        "männer/frauen mann/frau vater/mutter tag/nacht gestern/morgen anfang/ende"
        " möglich/unmöglich"
    ),
    _groups("er/sie seine/ihre seinen/ihren seiner/ihrer ihm/ihr unsere/eure mein/dein"),
    [
        "zwei",
        "drei",
        "vier",
        "fünf",
        "sechs",
        "sieben",
        "acht",
        "neun",
        "zehn",
        "zwölf",
        "zwanzig",
        "hundert",
        "tausend",
        "millionen",
        "milliarden",
    ],
)

_SPANISH = Rules(
    (
        [(r"\bno (?=\w)", ""), (r"\bsin\b", "con"), (r"\bnunca\b", "siempre")],
        [
            (r"(?<= )(es|son|fue|fueron|está|están|puede|pueden|tiene|se|ha|han)(?= )", r"no \1"),
            (r"\bcon\b", "sin"),
        ],
    ),
    _groups(
        "bueno/malo mejor/peor alto/bajo alta/baja mayor/menor más/menos muchos/pocos "
        "antes/después aumento/descenso aumentó/disminuyó positivo/negativo hombres/mujeres "
        "frecuente/raro nuevo/viejo primer/último grande/pequeño"
    ),
    _groups("él/ella ellos/nosotros nuestro/su"),
    [
        "dos",
        "tres",
        "cuatro",
        "cinco",
        "seis",
        "siete",
        "ocho",
        "nueve",
        "diez",
        "veinte",
        "cien",
        "mil",
        "millones",
    ],
)

_PORTUGUESE = Rules(
    (
        [(r"\bnão (?=\w)", ""), (r"\bsem\b", "com"), (r"\bnunca\b", "sempre")],
        [(r"(?<= )(é|são|foi|foram|está|pode|podem|tem)(?= )", r"não \1"), (r"\bcom\b", "sem")],
    ),
    _groups(
        "bom/mau melhor/pior alto/baixo alta/baixa maior/menor mais/menos antes/depois "
        "aumento/queda positivo/negativo homens/mulheres"
    ),
    _groups("ele/ela eles/nós"),
    [
        "dois",
        "três",
        "quatro",
        "cinco",
        "seis",
        "sete",
        "oito",
        "nove",
        "dez",
        "vinte",
        "cem",
        "mil",
        "milhões",
    ],
)

_FRENCH = Rules(
    (
        [(r"\bn(?:e |['’])(\w+) (?:pas|jamais)\b", r"\1"), (r"\bsans\b", "avec")],
        [
            (r"(?<= )(est|était|étaient|ont|a)(?= )", r"n'\1 pas"),
            (r"(?<= )(sont|peut|peuvent|doit|sera)(?= )", r"ne \1 pas"),
            (r"\bavec\b", "sans"),
        ],
    ),
    _groups(
        "bon/mauvais bonne/mauvaise meilleur/pire élevé/faible élevée/basse plus/moins "
        "avant/après augmentation/diminution positif/négatif hommes/femmes fréquent/rare "
        "grand/petit grande/petite premier/dernier souvent/rarement"
    ),
    _groups("il/elle ils/elles notre/leur"),
    [
        "deux",
        "trois",
        "quatre",
        "cinq",
        "six",
        "sept",
        "huit",
        "neuf",
        "dix",
        "vingt",
        "cent",
        "mille",
        "millions",
    ],
)

_RUSSIAN = Rules(
    (
        [(r"\bне (?=\w)", ""), (r"\bнельзя\b", "можно"), (r"\bнет\b", "есть")],
        [(r"(?<= )(\w{2,}(?:[еи]тся|ются|[ая]ет|ают|[аи]л[аи]?)|был[аио]?|может)\b", r"не \1")],
    ),
    _groups(
        "хорошо/плохо лучше/хуже выше/ниже больше/меньше более/менее много/мало до/после "
        "высокий/низкий высокой/низкой увеличение/снижение часто/редко мужчин/женщин "
        "первый/последний новый/старый раньше/позже всегда/иногда"
    ),
    _groups("он/она его/ее ему/ей мы/они наши/их"),
    [
        "два",
        "три",
        "четыре",
        "пять",
        "шесть",
        "семь",
        "восемь",
        "девять",
        "десять",
        "двадцать",
        "сто",
        "тысяч",
        "миллионов",
    ],
)

_CHINESE = Rules(
    (
        [("不(?![仅但过断同])", ""), ("没(?=有)", ""), ("无法", "可以"), ("未(?!来)", "已")],
        [
            ("(?<![但于总就还])是", "不是"),
            ("(?<![具所含拥患])有", "没有"),
            ("可以|可能|需要|应该|能够|存在|影响|认为|支持|知道", r"不\g<0>"),
            ("发现|显示|进行|出现|发生|接受|表示", r"未\g<0>"),
        ],
    ),
    _groups(
        "增加/减少 提高/降低 升高/下降 上升/下滑 高于/低于 较高/较低 最高/最低 最大/最小 更多/更少 "
        "之前/之后 术前/术后 以上/以下 男性/女性 阳性/阴性 成功/失败 开始/结束 安全/危险 常见/罕见 "
        "急性/慢性 早期/晚期 长期/短期 改善/恶化 促进/抑制 有效/无效 正常/异常 支持/反对 "
        "重要/次要 容易/困难 简单/复杂 相同/不同 昨天/明天 去年/明年 喜欢/讨厌 很多/很少 包括/排除"
    ),
    _groups("他/她 我们/你们"),
    ["两", "三", "四", "五", "六", "七", "八", "九", "百", "千", "万", "亿"],
)

RULES = {
    "de": _GERMAN,
    "en": _ENGLISH,
    "es": _SPANISH,
    "fr": _FRENCH,
    "pt": _PORTUGUESE,
    "ru": _RUSSIAN,
    "zh": _CHINESE,
}
