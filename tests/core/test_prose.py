import re

import pytest

from web.core.prose import as_html, lead_first, with_terms


def test_code_is_set_as_code_and_stays_text():
    assert (
        as_html("Run `a <b>`, <i>not</i> `c")
        == "Run <code>a &lt;b&gt;</code>, &lt;i&gt;not&lt;/i&gt; `c"
    )


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("It gives 26.4 Gb/s.", "It gives 26.4 Gb/s."),
        (
            "It is <slow>. That is <bad>. Very.",
            'It is &lt;slow&gt;. <span class="rest">That is &lt;bad&gt;. Very.</span>',
        ),
        ("It said `No. Never`.", "It said <code>No. Never</code>."),
    ],
)
def test_only_the_first_sentence_leads(text, html):
    assert lead_first(text) == html


def test_a_time_is_marked_for_the_readers_zone():
    html = '<time datetime="2031-03-01T09:00Z" data-local>2031-03-01 09:00 UTC</time>'
    assert as_html("Until 2031-03-01 09:00 UTC.") == f"Until {html}."


@pytest.mark.parametrize(
    ("text", "explained"),
    [
        ("Half A has MTU 1500; half B has MTU 9000.", ["Half A", "MTU"]),
        ("Set `MTU` in mods/fix, --node-rank or rank.py.", []),
        ("A modern <b>rank</b>.", ["rank"]),
    ],
)
def test_a_term_is_explained_once_and_only_as_a_word(text, explained):
    html = with_terms(text)
    assert re.findall(r">([^<]*)</button>", html) == explained
    assert re.sub(r"</?button[^>]*>", "", html) == as_html(text)
