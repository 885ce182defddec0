"""Short files are where a guess at the encoding goes wrong."""

import codecs

import pytest

from cluster.text import decode

SAVED = {
    "utf-8": lambda text: text.encode(),
    "utf-8 with a BOM": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "utf-16, big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
}
TEXTS = [
    "a",
    "jörg@spark1\n",
    "# Büro\nspark1\n",
    "£5€",
    "description: “fast” at 45°C…\n",
    "\x1b[31mERROR\x1b[0m naïve\n",
    '<?xml version="1.0" encoding="koi8-r"?> é',
]


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_short_file_reads_the_same_however_it_was_saved(save):
    assert [decode(save(text.replace("\n", "\r\n"))) for text in TEXTS] == TEXTS


def test_an_empty_file_is_empty_and_logs_nothing(caplog):
    assert decode(b"") == ""
    assert not caplog.records


def test_a_log_cut_inside_a_character_keeps_its_words():
    assert "docker.service failed" in decode("● docker.service failed █".encode()[:-1])
