"""Each door's messages name options as its users type them."""

import ast
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import wattsplit
from wattsplit import WattsplitError, wording
from wattsplit.web.wording import PAGE

PACKAGE = Path(wattsplit.__file__).parent
ONLY_IN_A_TERMINAL = ("cli/", "live/mqtt/", "web/access", "web/guard", "web/server")


def modules(*folders):
    for path in PACKAGE.rglob("*.py"):
        name = path.relative_to(PACKAGE).as_posix()
        if name.startswith(folders or "") and not name.startswith(ONLY_IN_A_TERMINAL):
            yield name, list(ast.walk(ast.parse(path.read_text("utf-8"))))


@pytest.mark.parametrize(
    ("door", "advice"),
    [
        (wording.PYTHON, 'Add unit="W", or unit="Wh", or whichever it is. With unit="W": '),
        (wording.FLAGS, "Add --unit W, or --unit Wh, or whichever it is. With --unit W: "),
        (PAGE, "Choose one."),
    ],
)
def test_a_question_is_asked_in_the_doors_words_and_a_users_text_stays(door, advice, tmp_path):
    time = pd.date_range("2024-05-01", periods=200, freq="15min", name="time")
    file = tmp_path / "my --unit `tz`.csv"
    pd.Series([300, 420, 380, 900] * 50, time, name="value").to_csv(file)
    with wording.used(door), pytest.raises(WattsplitError) as caught:
        wattsplit.read(file)
    assert str(caught.value).startswith(file.name)
    assert advice in str(caught.value)


def test_python_advice_can_be_pasted():
    given = {"multiplier": "-1", "max_kw": "1e-05", "meter": "12", "column": 'a "b" \\ ü'}
    call = ", ".join(wording.option(name, value) for name, value in given.items())
    assert eval(f"dict({call})") == given | {"multiplier": -1, "max_kw": 1e-05}


def test_a_renamed_option_keeps_the_doors_spelling():
    with wording.used(wording.FLAGS), wording.renamed(sensor="column", ca_file="SSL_CERT_FILE"):
        names = [wording.option(name) for name in ("sensor", "ca_file", "circuits")]
    assert names == ["--column", "SSL_CERT_FILE", "--circuit"]
    assert wording.option("sensor") == "`sensor`"


def test_work_carries_its_wording_to_another_thread():
    with ThreadPoolExecutor(1) as pool:
        with wording.used(wording.FLAGS):
            work = wording.carried(wording.option)
        assert pool.submit(work, "max_kw").result() == "--max-kw"
        assert pool.submit(wording.option, "max_kw").result() == "`max_kw`"


def test_no_message_below_the_command_line_spells_a_flag_itself():
    spelt = []
    for name, nodes in modules():
        docstrings = [node.value for node in nodes if isinstance(node, ast.Expr)]
        texts = [n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings]
        spelt += [(name, t) for t in texts if re.search(r"(^|[ (])--[a-z]", str(t))]
    assert spelt == []


def test_the_page_has_a_field_for_each_option_that_its_messages_can_name():
    named = {
        node.args[0].value
        for _, nodes in modules("formats", "readings", "splitting", "insight", "teaching", "web")
        for node in nodes
        if isinstance(node, ast.Call)
        and re.fullmatch(r"wording\.(option|add|leave_out|choose)", ast.unparse(node.func))
        and isinstance(node.args[0], ast.Constant)
    }
    fieldless = {name for name in named if PAGE.option(name).startswith("--")}
    assert fieldless == {"appliance"}  # only for a file of marks, which the page does not take
