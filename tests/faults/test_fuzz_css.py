import re

from hypothesis import given
from hypothesis import strategies as st

from appliance.protocol.errors import ApiError
from appliance.social.homes.custom_css import PROPERTIES, SCOPE, scoped_css
from tests.faults.fuzzing import fuzzing, spliced

SOUND = st.sampled_from(
    [
        "h1, .box > h2:hover { color: #f0f; margin: 0 1.5em }",
        "body { background: linear-gradient(45deg, rgb(0 0 0 / 50%), var(--link)) }",
        "li:nth-child(2n+1)::marker { font: 120% 'Comic Sans MS' } /* mine */ a { line-height: 2 }",
    ]
)
PIECES = st.text(max_size=3) | st.sampled_from(
    [
        *"{}()[];:,'\"\\@#\0\n\f",
        *("/*", "*/", "<!--", "</style>", "url(", "url(x)", "!important", "@import ", "U+1-F", "\\0 ", "\\d800 "),
        *("\\110000", "\\\n", "1e999", "-0", "1e", "1\\65 3", "9" * 400, "9" * 5000, "(" * 3000, "a{" * 3000),
    ]
)


@fuzzing(600)
@given(SOUND.flatmap(lambda source: spliced(source, PIECES)))
def test_any_css_is_refused_or_comes_out_scoped_and_allowed(source):
    try:
        scoped = scoped_css(source)
    except ApiError as refusal:
        assert refusal.status == 400
        assert str(refusal).encode().startswith(b"css")
        return
    assert not re.search(r"[<\\@!]|url\(|/\*", scoped)
    for rule in scoped.splitlines():
        selectors, block = re.fullmatch(r"([^{}]+)\{([^{}]*)\}", rule).groups()
        assert all(selector.startswith(f"{SCOPE} ") for selector in selectors.split(","))
        assert {declaration.partition(":")[0] for declaration in block.split(";") if declaration} <= PROPERTIES
