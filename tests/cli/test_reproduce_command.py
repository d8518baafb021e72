import pytest


@pytest.mark.parametrize(
    ("name", "data", "output", "message"),
    [
        ("seq2point", ".", "out", "cnn-bilstm, gated-seq2seq"),
        ("cnn-bilstm", "absent", "out", "there is no folder absent"),
        ("cnn-bilstm", ".", "file", "cannot make the folder file"),
        ("cnn-bilstm", ".", "out", "no redd_1.parquet or REDD's house_1"),
    ],
)
def test_bad_input_gets_one_line(cli, tmp_path, name, data, output, message):
    (tmp_path / "file").write_text("mine")
    result = cli("reproduce", name, "--data", data, "-o", output, cwd=tmp_path)
    assert result.returncode == 1
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert (tmp_path / "file").read_text() == "mine"
