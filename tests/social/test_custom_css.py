import pytest
import tinycss2
from hypothesis import given, settings
from hypothesis import strategies as st

from appliance.protocol.errors import ApiError
from appliance.social.homes.custom_css import scoped_css


@pytest.mark.parametrize(
    ("source", "scoped"),
    [
        ("", ""),
        ("h1, .box > h2:hover { COLOR: #F0f }", "#stage h1,#stage .box > h2:hover{color:#F0f}"),
        ("body { padding: 0 1.5em; }", "#stage .home{padding:0 1.5em}"),
        ("body ~ footer { color: red }", "#stage .home ~ footer{color:red}"),
        ("\ufeff/* mine */\r\np {\r\n  font-family: 'Comic Sans MS';\r\n}", '#stage p{font-family:"Comic Sans MS"}'),
        ("a { text-shadow: -1px 0 rgb(0 0 0 / 50%) }", "#stage a{text-shadow:-1px 0 rgb(0 0 0 / 50%)}"),
        ("li:nth-child(odd) { color: var(--link) }", "#stage li:nth-child(odd){color:var(--link)}"),
    ],
)
def test_allowed_css_is_rewritten_inside_the_home(source, scoped):
    assert scoped_css(source) == scoped


@pytest.mark.parametrize(
    "source",
    [
        "* { display: none }",
        "* { visibility: hidden }",
        "* { opacity: 0 }",
        "h1 { position: fixed }",
        "h1 { transform: scale(99) }",
        "h1 { margin: -50px }",
        "h1 { margin-left: 9999px }",
        "h1 { padding-left: 100% }",
        "h1 { margin: calc(0px - 99px) }",
        "h1 { margin: 1e999px }",
        "h1 { line-height: 900 }",
        ".label { color: red !important }",
        "h1::after { content: 'Resident' }",
        "h1 { background: url(/healthz) }",
        "h1 { background: URL('/healthz') }",
        "h1 { background: u\\72l(/healthz) }",
        "h1 { background: image-set('/healthz' 1x) }",
        "h1 { background: linear-gradient(red, url(/healthz)) }",
        "h1 { --page: red }",
        "@import '/healthz';",
        "@font-face { font-family: x }",
        "</style><script>alert(1)</script>",
        "h1 { font-family: '</style>' }",
        "h1 { color: \\3c /style }",
        "~ footer { color: red }",
        "h1 { & ~ * { color: red } }",
        "[href] { color: red }",
        "h1 { color: red } }  footer { color: red }",
        "(" * 3000 + "{}",
        "h1 { color: " + "rgb(" * 1500,
    ],
    ids=lambda source: source[:40],
)
def test_css_that_could_hide_cover_fetch_or_escape_is_refused_by_line(source):
    with pytest.raises(ApiError) as refused:
        scoped_css(f"p {{ color: red }}\n{source}")
    assert refused.value.status == 400
    assert refused.value.message.startswith("css line 2: ")


def test_a_number_too_long_to_read_is_refused():
    with pytest.raises(ApiError, match="too long"):
        scoped_css(f"h1 {{ margin: {'9' * 7000}px }}")


FRAGMENTS = st.sampled_from(
    [*"{}();:,'\"\\<>~@#*/ \n\0", "h1", ".box", "body", "red", "url(", "rgb(", "9px", "/*", "*/"]
)
NOISE = st.lists(FRAGMENTS, max_size=4).map("".join)


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(NOISE, st.sampled_from(["color", "font-family", "margin"]), NOISE)
def test_whatever_is_accepted_stays_scoped_and_inert(selector, name, value):
    try:
        scoped = scoped_css(f"p{selector}{{{name}:{value}}}")
    except ApiError:
        return
    assert not {"<", "\\", "@"} & set(scoped)
    assert "url(" not in scoped
    for rule in tinycss2.parse_stylesheet(scoped, skip_whitespace=True):
        assert all(part.startswith("#stage ") for part in tinycss2.serialize(rule.prelude).split(","))
