import pytest

from micrograd_lesson.cli import main
from micrograd_lesson.names import read_words


@pytest.mark.parametrize("mark", [",", ";", "\t"])
def test_words_come_from_the_named_column(tmp_path, mark):
    text = 'Towns of 2024\nid|Town|size\n1|Köln|9\n2||3\n3|"Bonn, Beuel"|4\n'.replace("|", mark)
    (tmp_path / "a.csv").write_text(text, encoding="utf-8-sig")
    assert read_words(tmp_path / "a.csv", column="town") == ["Köln", "Bonn, Beuel"]
    with pytest.raises(ValueError, match="has the heading 'City'"):
        read_words(tmp_path / "a.csv", column="City")


def test_the_command_trains_on_a_column(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("id,Town\n" + "".join(f"1,{c}ton\n" for c in "abcdefghijk"))
    options = ["--column", "Town", "--steps", "1", "--out", str(tmp_path / "a.safetensors")]
    assert main(["names", "train", str(tmp_path / "a.csv"), *options]) == 0
    assert "'aton' to 'kton'" in capsys.readouterr().out
