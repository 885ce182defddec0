import pytest

from web.core.prose import as_html, lead_first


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
