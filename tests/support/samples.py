"""Texts of our own, and small models, for the tests of encoders and metrics."""

MINILM = "sentence-transformers/all-MiniLM-L6-v2"

CANDIDATES = [
    "The ferry left the harbour twenty minutes late because of fog.",
    "Beekeepers reported unusually heavy losses (over 30%) this winter.",
    "She repaired the bicycle's chain, then rode home.",
    "Yes",
    "A naïve café owner paid €12,50 — twice!",
    "The committee postponed its vote. Nobody objected, and the meeting ended early.",
    "rain rain rain rain",
    "  Snow closed the   mountain road\novernight. ",
]
REFERENCES = [
    "Fog delayed the ferry's departure by twenty minutes.",
    "This winter, beekeepers lost more than 30 per cent of their colonies.",
    "After fixing the chain she cycled home.",
    "Yes, of course it is.",
    "The owner of the café was charged twice.",
    "No one opposed delaying the vote. The meeting finished early.",
    "It kept raining all day.",
    "The pass was shut during the night after heavy snowfall.",
]
LONG = " ".join(CANDIDATES + REFERENCES)

# What tokenizers treat specially: numbers, markup, odd spaces, and letters whose case is odd.
TRICKY_PIECES = [
    *".,-.,-  \n\t'\"$(_/1209aAb\x00\x1c\x85\xa0\u2003\u3000\u200b—。«€½٣中あ😀İ\u212aΣßé",
    *("cats ", "running ", "the ", "abcdefgh", "abcdefghi", "-\n", "<skipped>", "e\u0301"),
    *("&amp;", "&quot;", "&lt;", "gt;", "\U00020000"),
]
