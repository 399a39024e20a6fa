import json


def test_a_bad_row_does_not_take_those_without_an_optional_field(cli, small_options, tmp_path):
    rows = [{"candidate": "a cat", "context": "the"}, {"candidate": "a dog"}, {"candidate": None}]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    spec = f"perplexity:encoder={small_options('perplexity')['encoder']}"
    result = cli("score", tmp_path / "in.jsonl", "-m", spec, "--on-error=skip")
    scored = [json.loads(line)["perplexity"] is not None for line in result.out.splitlines()]
    assert scored == [True, True, False]
