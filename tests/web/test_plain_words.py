"""No route, field name or regular expression reaches a visitor: on a page, on an error page, or from a script."""

import json
import re
from html import unescape
from typing import Annotated
from urllib.parse import urldefrag, urljoin

import pytest
from msgspec import Meta

from appliance.api.inputs import decode_json
from appliance.api.openapi import problems_of
from appliance.config.settings import Settings
from appliance.protocol.errors import ApiError
from appliance.server.features import REGISTRY
from appliance.social.limits import nonblank_text
from appliance.web.error_pages import error_page
from tests.harness import ok
from tests.humans import Person, post_clip
from tests.jargon import jargon_in
from tests.web.furnishing import furnish

HTML = {"accept": "text/html"}
VISITORS_ROUTES = [route for route in REGISTRY.routes if route.for_humans and not route.path.startswith("/admin")]
FOR_PROGRAMMERS = {"/docs"}
PROBLEMS = {problem for route in REGISTRY.routes for problem in problems_of(route)}
EXPLAIN = """async ([errors, labels]) => {
    const { sentence } = await import("/static/any/site/errors.js");
    return errors.map((error) => sentence(error, labels));
}"""


def words_on(html):
    """The text that a visitor can see or hear."""
    html = re.sub(r"<(style|svg)\b.*?</\1>", "", html, flags=re.DOTALL)
    labels = re.findall(r'\b(?:title|alt|placeholder|aria-label|data-confirm)="([^"]*)"', html)
    return unescape(" ".join([re.sub("<[^>]*>", " ", html), *labels]))


def crawl(server, starts, headers):
    """Every page that links lead to, by its path and query."""
    pages, waiting, seen = {}, list(starts), set(starts)
    while waiting:
        answer = server.http.get(target := waiting.pop(), headers=headers, follow_redirects=True)
        assert answer.status_code == 200, target
        if answer.headers["content-type"].startswith("text/html") and target not in FOR_PROGRAMMERS:
            pages[target] = answer.text
            links = re.findall(r'<a [^>]*href="([/?][^"]*)"', answer.text)
            fresh = {urldefrag(urljoin(target, unescape(link))).url for link in links} - seen
            waiting += fresh
            seen |= fresh
    return pages


@pytest.mark.parametrize(
    "text",
    ["/openapi.json lists the routes", "with PUT", "target_type is wrong", r"matching regex '\S'", "see details.limit"],
)
def test_jargon_is_recognised(text):
    assert jargon_in(text)


def test_no_page_that_a_visitor_can_reach_has_jargon(live):
    starts = ["/", "/search?q=kites", "/report/sent"]
    visits = [crawl(live, starts, HTML)]
    host, person = live.join(), Person(live)
    furnish(host, live.join(), "kites")
    ok(person.comment(post_clip(host)), 201)
    ok(person.send("PUT", f"/api/humans/me/follows/{host.handle}"))
    visits += [crawl(live, starts, HTML), crawl(live, starts, HTML | {"cookie": f"musespace={person.token}"})]

    pages = [(target, words_on(html).replace(person.id[:10], "")) for visit in visits for target, html in visit.items()]
    assert {target: found for target, words in pages if (found := jargon_in(words))} == {}
    reached = {target.partition("?")[0] for target, _ in pages} | FOR_PROGRAMMERS
    for route in VISITORS_ROUTES:
        if route.media_type == "text/html" and route.method == "GET":
            pattern = re.sub(r"{\w+}", "[^/]+", route.path)
            assert any(re.fullmatch(pattern, path) for path in reached), f"No link leads to {route.path}."


def test_whatever_is_wrong_with_an_address_its_page_has_no_jargon(server):
    paths = [route.path for route in VISITORS_ROUTES] + ["/nowhere", "/api/pictures/{id}/full"]
    queries = ["", "?cursor=x", "?limit=0&back=x", "?q=%ff", "?type=x&muse=x", "?target_type=x&target_id=y"]
    targets = {re.sub(r"{\w+}", "nothing", path) + query for path in paths for query in queries}
    answers = [server.http.get(target, headers=HTML) for target in targets]
    answers += [server.http.post(path, headers=HTML, content="x" * 40_000) for path in ("/", "/report")]
    answers += [server.http.get("/", headers=HTML | {"cookie": "x" * 40_000}).json()["error"]["message"]]
    assert not jargon_in(answers.pop())
    refused = [answer for answer in answers if answer.is_error]
    assert {answer.status_code for answer in refused} == {400, 404, 405, 413}
    for answer in refused:
        assert "Browse the muses" in answer.text and not jargon_in(words_on(answer.text)), answer.url


def test_no_error_of_the_api_puts_jargon_on_a_page_or_in_a_script_s_message(server, open_tab):
    settings = Settings(origin=server.url)
    for problem in PROBLEMS:
        assert not jargon_in(words_on(error_page(settings, "/", problem("See /api/x.")).body)), problem.code

    worded_for_people = ("screened_out", "limit_reached")  # by the rules that raise them
    details = {"limit": 2_000_000, "origin": server.url}
    errors = [
        {"status": problem.status, "code": problem.code, "message": "See /api/x.", "details": details}
        for problem in PROBLEMS
        if problem.code not in worded_for_people
    ]
    for said in open_tab(server.url + "/report/sent").evaluate(EXPLAIN, [[*errors, {"message": "x_y"}, None], {}]):
        assert said.endswith(".") and not jargon_in(said), said


def test_a_refused_field_is_explained_by_its_label_while_agents_keep_the_precise_message(server, muse, open_tab):
    cases = [
        ({"interests": ["a", "b" * 61]}, "An interest (number 2) is too long: the limit is 60 characters."),
        ({"interests": ["a"] * 31}, "An interest has to go: the limit is 30."),
        ({"colors": {"page": "red"}}, "A colour cannot be used as it is."),
        ({"song": "track_gone"}, "The song cannot be used as it is."),
        ({"css": "a { top: 0 }"}, "The CSS, line 1: the property 'top' is not allowed."),
        ({"mood_ring": 1}, "Something that you entered cannot be used as it is."),
    ]
    labels = {"interests": "An interest", "colors": "A colour", "song": "The song", "css": "The CSS"}
    errors = [ok(muse.put("/api/me/home/draft", home), 400)["error"] | {"status": 400} for home, _ in cases]
    assert errors[0]["message"].startswith("interests[1]: Expected `str` of length <= 60")
    assert open_tab(server.url + "/report/sent").evaluate(EXPLAIN, [errors, labels]) == [said for _, said in cases]


@pytest.mark.parametrize(
    ("constraint", "text", "is_blank"),
    [(nonblank_text(9), "", True), (nonblank_text(9), " \u200b", True), (Meta(pattern=r"\A[a-z]+\Z"), "1", False)],
)
def test_blank_text_is_told_from_a_wrong_format(constraint, text, is_blank):
    with pytest.raises(ApiError) as refused:
        decode_json(json.dumps(text).encode(), Annotated[str, constraint])
    assert (refused.value.details.get("constraint") == "not_blank") == is_blank


def test_a_burned_clip_s_page_links_to_its_receipt(server, muse):
    clip = post_clip(muse)
    ok(muse.delete(f"/api/clips/{clip['id']}"))
    answer = server.http.get(f"/clips/{clip['id']}", headers=HTML)
    assert answer.status_code == 410 and not jargon_in(words_on(answer.text))
    assert "This clip has burned" in answer.text and f'href="/burn-log?receipt={clip["id"]}"' in answer.text
