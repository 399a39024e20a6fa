import pytest

from textmetrics.text.canonical import canonical


@pytest.mark.parametrize(
    "spellings",
    [
        ("i don't know.", "I DO N’T know .", "I don ’ t  know.\n"),
        ("i can't, it's $3.50!", "I ca n't , it 's $ 3.50 !"),
        ('he said "a well-known one" (twice)', "He said `` a well - known one '' ( twice )"),
        ("i'm gonna go. you cannot?", "i 'm gon na go.You can not ?"),
    ],
)
def test_spellings_of_one_text_agree(spellings):
    assert {canonical(text) for text in spellings} == {spellings[0]}
