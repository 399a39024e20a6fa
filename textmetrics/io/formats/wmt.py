"""WMT's test sets: SGML until 2020, and XML since. A row's id is its document and segment."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import unescape

from textmetrics.core.errors import InputError
from textmetrics.io.blocks import Block, in_blocks
from textmetrics.io.columns import Header
from textmetrics.io.text import TextStream

_OPENING = re.compile(r"\s*(<[?!][^>]*>\s*)*<(mteval|dataset|srcset|refset|tstset)\b", re.I)
# The SGML has bare & and <, so no parser takes it.
_TAG = re.compile(r"<(srcset|refset|tstset|doc|seg)\b([^<>]*)>", re.I)
_SEGMENT_END = re.compile(r"</seg\s*>", re.I)
_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s/]+))""")
_SIDES = {"src": "source", "ref": "reference", "tst": "candidate", "hyp": "candidate"}
# A row's id, its column, who wrote it, and the text.
Segments = Iterator[tuple[str, str, str, str]]


def looks_like_wmt(head: str) -> bool:
    return bool(_OPENING.match(head))


def _sgml(text: str, name: str) -> Segments:
    side, known, tags = "candidate", dict[str, str](), list(_TAG.finditer(text))
    for tag, stop in zip(tags, [*(tag.start() for tag in tags[1:]), len(text)], strict=True):
        attributes = {key.lower(): "".join(value) for key, *value in _ATTRIBUTE.findall(tag[2])}
        if tag[1].lower() != "seg":
            side, known = _SIDES.get(tag[1].lower()[:3], side), known | attributes
            continue
        end = _SEGMENT_END.search(text, tag.end(), stop)
        if not end and not tag[2].endswith("/"):
            line = text.count("\n", 0, tag.start()) + 1
            raise InputError(f"{name}, line {line}: a <seg> is not closed; is the file cut short?")
        content = text[tag.end() : end.start()].strip() if end else ""
        key = f"{known.get('docid', '')}:{attributes.get('id', '')}"
        writer = f"{known.get('refid', '')}{known.get('sysid', '')}"
        yield key, side, writer, unescape(content, {"&quot;": '"', "&apos;": "'"})


def _xml(text: str, name: str) -> Segments:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"{name} is not well-formed XML ({error}); get it again") from None
    # Test suites have no references, and WMT leaves them out of its scores.
    for doc in (doc for doc in root.iter("doc") if "testsuite" not in doc.attrib):
        for part in (part for part in doc if part.tag in _SIDES):
            writer = part.get("system") or part.get("translator") or ""
            for segment in part.iter("seg"):
                key = f"{doc.get('id')}:{segment.get('id')}"
                yield key, _SIDES[part.tag], writer, "".join(segment.itertext())


def read_wmt(stream: TextStream) -> Iterator[Block]:
    """Each translator is a reference. Several systems are a column each, under their names."""
    text, rows = "".join(stream.blocks()), dict[str, dict[str, Any]]()
    if reason := stream.problem(text):
        raise InputError(f"in {stream.name}, {reason}")
    opening = _OPENING.match(text)
    is_xml = opening and opening[2] == "dataset"
    segments = list((_xml if is_xml else _sgml)(text, stream.name))
    if not segments:
        raise InputError(f"{stream.name} has no <seg>; of SGML and XML, only WMT's are read")
    systems, seen = {writer for _, side, writer, _ in segments if side == "candidate"}, set()
    for key, side, writer, content in segments:
        if (key, side, writer) in seen:
            raise InputError(f"{stream.name} has the segment {key} twice; give each its own id")
        seen.add((key, side, writer))
        row = rows.setdefault(key, {"id": key})
        if side == "reference":
            row.setdefault(side, []).append(content)
        else:
            row[writer if side == "candidate" and len(systems) > 1 else side] = content
    header = Header(stream.name, list({name: 0 for row in rows.values() for name in row}))
    size = len(text) // len(rows)
    numbered = ((number, row, size) for number, row in enumerate(rows.values(), 1))
    return in_blocks(Block(header, unit="segment"), numbered)
