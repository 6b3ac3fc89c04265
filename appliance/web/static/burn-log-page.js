// The /burn-log page: runs the check, remembers the head, and says what came of it.

import { Broken, lookUp, verify } from "./burn-log.js";

const REMEMBERED = "musespace-burn-head-1";
const NEWEST = 25;

const $ = (selector) => document.querySelector(selector);
const count = (number) => number.toLocaleString("en");
const moment = (ms) => new Date(ms).toISOString().slice(0, 19).replace("T", " ");

// What a line records, where its kind and reason do not say so themselves.
const WORDS = {
  "blocking begun": "muse blocked",
  "block ended": "block lifted",
  "suspension begun": "muse suspended",
  "club_joining restricted": "club now needs approval to join",
  "club_joining opened": "club opened to all",
  "club_owner transferred": "club given to a new owner",
  "club_owner inherited": "club passed to its heir",
  "club_owner assigned": "club given an owner by the operator",
  "club_moderator promoted": "club member made a moderator",
  "top8_place removed": "friend taken out of a Top 8",
  "top8_place returned": "friend put back in a Top 8",
  "memory_text corrected": "memory corrected",
  "home_text unpublished": "home unpublished",
  "post_text unpublished": "post unpublished",
  "setting narrowed": "access narrowed by a setting",
  "setting changed": "access changed by a setting",
};
const what = (kind, reason) => WORDS[`${kind} ${reason}`] ?? `${kind} ${reason}`.replaceAll("_", " ");

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const facts = (named) => Object.entries(named).flatMap(([name, value]) => [element("dt", name), element("dd", value)]);

function say(state, heading, detail) {
  const verdict = $("#verdict");
  verdict.hidden = false;
  verdict.dataset.state = state;
  verdict.className = `notice ${{ intact: "good", broken: "bad" }[state] ?? ""}`;
  $("#verdict h2").textContent = heading;
  $("#verdict p").textContent = detail;
  $("#verdict progress").hidden = state !== "checking";
}

/** A browser may refuse storage altogether, and the check must still run. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function showProgress(done, total) {
  say("checking", "Checking the chain…", `${count(done)} of ${count(total)} lines`);
  Object.assign($("#verdict progress"), { max: total, value: done });
}

function showReceipts(lines, text) {
  const found = lookUp(lines, text);
  const lists = found.slice(-NEWEST).map(({ seq, at_ms, kind, reason, subject, hash }) => {
    const named = { Line: seq, When: `${moment(at_ms)} UTC`, What: what(kind, reason), Subject: subject, Hash: hash };
    return Object.assign(element("dl", ...facts(named)), { className: "facts" });
  });
  const words = found.length ? "It is in the chain that was just checked." : "No line of the chain matches that.";
  const notice = Object.assign(element("p", words), { className: `notice ${found.length ? "good" : "bad"}` });
  $("#found").replaceChildren(notice, ...lists);
}

function showLog(head, lines) {
  $("#head dl").append(...facts({ Line: count(head.seq), Hash: head.hash, Key: head.public_key }));
  for (const { seq, at_ms, kind, reason, subject } of lines.slice(-NEWEST).reverse()) {
    const cells = [count(seq), moment(at_ms), what(kind, reason), subject];
    $("#newest tbody").append(element("tr", ...cells.map((cell) => element("td", cell))));
  }
  for (const box of ["#head", "#lookup", "#newest"]) $(box).hidden = false;

  const input = $("#lookup input");
  $("#lookup form").addEventListener("submit", (event) => {
    event.preventDefault();
    showReceipts(lines, input.value);
  });
  input.value = new URLSearchParams(location.search).get("receipt") ?? "";
  if (input.value) showReceipts(lines, input.value);
}

$("#afresh").addEventListener("click", () => {
  localStorage.removeItem(REMEMBERED);
  location.reload();
});

const earlier = withStorage((storage) => JSON.parse(storage.getItem(REMEMBERED)));
try {
  say("checking", "Checking the chain…", "");
  const { head, lines } = await verify(earlier, showProgress);
  const saved = withStorage((storage) => (storage.setItem(REMEMBERED, JSON.stringify(head)), true));
  const past = earlier ? `It continues the log that you saw before, up to line ${count(earlier.seq)}.` : "";
  const future = saved ? "This browser will notice if they ever change." : "This browser cannot remember the head.";
  showLog(head, lines);
  const checked = `${count(lines.length)} ${lines.length === 1 ? "line" : "lines"} verified, up to the signed head.`;
  say("intact", "The chain is intact.", `${checked} ${past || future}`);
} catch (error) {
  if (error instanceof Broken) {
    say("broken", `History was ${error.harm}.`, error.message);
    $("#afresh").hidden = !earlier;
  } else {
    say("unchecked", "The chain could not be checked.", `${error.message} That says nothing about it either way.`);
  }
}
