"""What the owner's browser sees between the host's request and its answer.

Anyone can open these pages, so they name neither the muse nor its collections, and repeat no name that a client gave.
"""

from html import escape
from urllib.parse import parse_qs, urlsplit

from mcp.server.auth.handlers.authorize import AuthorizationHandler
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from appliance.mcp.oauth.approval import Asking
from appliance.mcp.oauth.provider import APPROVE_PATH, Provider

WAIT_PATH = "/approve/wait"

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "same-origin",  # With no-referrer, a browser would post the form with `Origin: null`.
}
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
<style>
body {{ font: 1.1rem/1.5 system-ui, sans-serif; max-width: 34rem; margin: 3rem auto; padding: 0 1rem; }}
main {{ overflow-wrap: anywhere; }}
input, button {{ font: inherit; padding: .4rem .6rem; }}
</style>
<main><h1>{title}</h1>{body}</main>
"""
_FORM = """
<p><strong>{site}</strong> asks to use your muse. Go on only if you have just asked it to connect.
If someone sent you this link, close the page.</p>
<p>Press Enter in the terminal where <code>appliance muse mcp</code> is running, and type the code that it shows.</p>
{complaint}
<form method="post">
<label>Code <input name="code" required autofocus autocomplete="off" autocapitalize="characters"></label>
<button>Continue</button>
</form>
"""
_WRONG_CODE = '<p role="alert"><strong>That code is wrong, used or too old.</strong> Press Enter there for another.</p>'
_NO_TERMINAL = "Nobody can approve it, because this server has no terminal. Start it in one, and reload this page."
_START_AGAIN = "This request is over. Go back to your assistant, and connect again."


class Pages:
    def __init__(self, provider: Provider) -> None:
        self._provider, self._approvals = provider, provider.approvals

    async def authorize(self, request: Request) -> Response:
        """The SDK sends an error to the client's address. Anyone can register one, so the error is shown here."""
        response = await AuthorizationHandler(self._provider).handle(request)
        place = response.headers.get("location")
        if place is None:
            return _cannot_connect("This server does not know that host. Remove it there, and add it again.")
        if place.startswith(f"{self._provider.origin}{APPROVE_PATH}?request="):
            return response
        said = parse_qs(urlsplit(place).query)
        return _cannot_connect(f"The host's request is wrong ({said['error'][-1]}). {said['error_description'][-1]}")

    async def ask_for_code(self, request: Request) -> Response:
        if not (asking := self._provider.signer.read(request.query_params.get("request", ""), Asking)):
            return _cannot_connect(_START_AGAIN)
        if not self._approvals.has_terminal:
            return _cannot_connect(_NO_TERMINAL, 503)
        is_answer = request.method == "POST"
        if is_answer and (visit := self._approvals.admit(asking, str((await request.form()).get("code", "")))):
            return RedirectResponse(f"{WAIT_PATH}?ticket={visit.ticket}", 303, _HEADERS)
        form = _FORM.format(site=escape(asking.site), complaint=_WRONG_CODE if is_answer else "")
        return _page("Connect an assistant", form, 403 if is_answer else 200)

    async def wait(self, request: Request) -> Response:
        if not (visit := self._approvals.visit(request.query_params.get("ticket", ""))):
            return _cannot_connect(_START_AGAIN)
        if visit.answer:
            return RedirectResponse(visit.answer, 303, _HEADERS)
        page = _page("Finish at the terminal", "<p>Answer the questions there. This page then moves on by itself.</p>")
        page.headers["Refresh"] = "2"
        return page


def _cannot_connect(reason: str, status: int = 400) -> Response:
    return _page("It cannot be connected", f"<p>{escape(reason)}</p>", status)


def _page(title: str, body: str, status: int = 200) -> Response:
    return HTMLResponse(_PAGE.format(title=title, body=body), status, _HEADERS)
