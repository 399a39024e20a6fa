import json
import subprocess
import sys

from textmetrics import _native


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from textmetrics.cli.app import COMMANDS, run\n"
        "assert not any(run([name, '--help']) for name in COMMANDS)\n"
        "heavy = {'numpy', 'torch', 'numba', 'pyarrow', 'transformers', 'ray'} & set(sys.modules)\n"
        "assert not heavy, heavy"
    )
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)


def test_bad_usage_has_status_two(cli):
    assert [cli(*args).status for args in (["nothing"], ["score"], ["--version"])] == [2, 2, 0]


def test_list_has_plug_ins_too(cli, toy):
    listed = {metric["name"]: metric for metric in json.loads(cli("list", "--json").out)}
    facts = [listed["toy"][key] for key in ("needs", "range", "direction")]
    assert facts == [["references"], [0, 1], "higher"]
    table = cli("list").out
    assert all(name in table for name in listed)


def test_info(cli):
    facts = json.loads(cli("info", "--json").out)
    assert facts["instruction_set"] == _native.isa()
    assert facts["threads"] >= 1
    assert facts["devices"][0] == "cpu"
    assert _native.isa() in cli("info").out
