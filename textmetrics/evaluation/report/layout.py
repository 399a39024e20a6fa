"""What the HTML reports share. Each is one page, with no script and nothing to fetch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from textmetrics.core.errors import InputError
from textmetrics.core.terminal import html_text
from textmetrics.evaluation.report.tables import Table
from textmetrics.io.rated import RatedRows

TEXT_LIMIT = 3000
_STYLE = """
:root{color-scheme:light dark;--line:#8884;--soft:#8881}
body{font:15px/1.45 system-ui,sans-serif;max-width:72rem;margin:2rem auto;padding:0 1rem}
h1,h3,p,li,figcaption,caption,summary{overflow-wrap:anywhere}
h2{margin-top:2.5rem;border-bottom:1px solid var(--line)}
.charts{display:grid;grid-template-columns:repeat(auto-fill,minmax(19rem,1fr));gap:1.2rem}
figure{margin:0}figcaption,caption{font-weight:600;text-align:left;padding:.3rem 0}
svg{width:100%;font-size:11px}svg text{fill:currentColor}.grid{stroke:var(--line)}
.scroll{overflow-x:auto;margin:1rem 0}table{border-collapse:collapse;min-width:min(100%,42rem)}
th,td{padding:.25rem .7rem;border-bottom:1px solid var(--line);vertical-align:top}
.label{text-align:left;max-width:24rem;overflow-wrap:break-word}
.number{text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}
summary{cursor:pointer;font-weight:600;padding:.3rem 0}
.row{border-top:1px solid var(--line);padding:.6rem 0}.row p{margin:0 0 .3rem}
.texts{display:grid;grid-template-columns:repeat(auto-fit,minmax(16rem,1fr));gap:.6rem}
.texts>div{min-width:0}small{opacity:.7}
.text{max-height:9rem;overflow:auto;overflow-wrap:anywhere;white-space:pre-wrap;
background:var(--soft);padding:.4rem .6rem;border-radius:4px;unicode-bidi:plaintext}
mark{background:#e69f0055;color:inherit}.span{text-align:center}li{font-size:90%}
"""


def document(title: str, data: str, about: str, sections: Mapping[str, list[str]]) -> str:
    """``data`` is the user's name for the rows. All else is HTML."""
    name = html_text(data, width=200)
    body = "".join(
        f"<h2>{head}</h2>\n{''.join(parts)}\n" for head, parts in sections.items() if any(parts)
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; '
        "style-src 'unsafe-inline'\">"
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>{title}: {name}</title><style>{_STYLE}</style></head><body>"
        f"<h1>{title}</h1><p><bdi>{name}</bdi></p>{about}\n{body}</body></html>\n"
    )


def items(notes: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{html_text(note)}</li>' for note in notes)}</ul>"


def chart_grid(figures: Iterable[str]) -> str:
    content = "\n".join(figures)
    return content and f'<div class="charts">{content}</div>'


def tables(found: Iterable[Table]) -> str:
    return "\n".join(table.html() for table in found)


def folded(title: str, found: list[Table]) -> str:
    return f"<details><summary>{title}</summary>{tables(found)}</details>" if found else ""


def texts_of(rows: RatedRows) -> dict[str, list[Any]]:
    texts: dict[str, list[Any]] = {}
    for name in ("candidates", "references", "sources", "contexts"):
        # Ready scores need no texts, so columns that are ambiguous are only not shown.
        with suppress(InputError):
            texts |= {name[:-1]: column for column in rows.fields([], [name]).values()}
    return texts


def text_cell(name: str, value: Any, shown: str | None = None) -> str:
    """``shown`` is HTML for the text's first ``TEXT_LIMIT`` characters, in place of the plain."""
    if value is None:
        return ""
    several = isinstance(value, list | tuple | np.ndarray)
    text = "\n\n".join(map(str, value)) if several else str(value)
    if several and len(value) > 1:
        name = f"{len(value)} × {name}"
    if len(text) > TEXT_LIMIT:
        name += f", the first {TEXT_LIMIT:,} of {len(text):,} characters"
    shown = shown or html_text(text[:TEXT_LIMIT], multiline=True)
    return f'<div><small>{html_text(name)}</small><div class="text" dir="auto">{shown}</div></div>'
