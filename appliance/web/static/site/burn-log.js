// The /burn-log page: runs the check, remembers the head, and says what came of it.

import { BrokenChain, Muse, verifyChain } from "/sdk/musespace.mjs";
import { describe, lookUp, whyNoLine } from "./burn-log-lines.js";
import { $, element } from "./elements.js";
import { Explained, sentence } from "./errors.js";

const REMEMBERED = "musespace-burn-head-1";
const NEWEST = 25;
const SECOND_LOOK_MS = 3_000; // A link to a receipt can be followed a moment before its line is written.

const count = (number) => number.toLocaleString("en");
const moment = (ms) => new Date(ms).toISOString().slice(0, 19).replace("T", " ");
const facts = (named) => Object.entries(named).flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);

const site = new Muse(location.origin);
const input = $("#lookup input");
const lastVisit = withStorage((storage) => JSON.parse(storage.getItem(REMEMBERED)));
let log = { head: lastVisit, lines: [] }; // What has been verified so far.
let checking = Promise.resolve();
let lookups = 0;

/** A browser may refuse storage altogether, and the check must still run. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function say(state, heading, detail) {
  const verdict = $("#verdict");
  verdict.hidden = false;
  verdict.dataset.state = state;
  verdict.className = `notice ${{ intact: "good", broken: "bad" }[state] ?? ""}`;
  $("#verdict h2").textContent = heading;
  $("#verdict p").textContent = detail;
  $("#verdict progress").hidden = state !== "checking";
  for (const box of ["#head", "#lookup", "#newest"]) $(box).hidden = state !== "intact";
}

function showProgress(done, total) {
  say("checking", "Checking the chain…", `${count(done)} of ${count(total)} lines`);
  Object.assign($("#verdict progress"), { max: total, value: done });
}

function showLog({ head, lines }, isRemembered) {
  $("#head dl").replaceChildren(...facts({ Line: count(head.seq), Hash: head.hash, Key: head.public_key }));
  const cells = (line) => [count(line.seq), moment(line.at_ms), describe(line), line.subject];
  const row = (line) => element("tr", {}, ...cells(line).map((cell) => element("td", {}, cell)));
  $("#newest tbody").replaceChildren(...lines.slice(-NEWEST).reverse().map(row));
  const past = lastVisit ? `It continues the log that you saw before, up to line ${count(lastVisit.seq)}.` : "";
  const future = isRemembered ? "This browser will notice if they ever change." : "This browser cannot remember the head.";
  const checked = `${count(lines.length)} ${lines.length === 1 ? "line" : "lines"} verified, up to the signed head.`;
  say("intact", "The chain is intact.", `${checked} ${past || future}`);
}

/** Verifies the lines that this page does not have yet, and gives the whole log. */
async function verify(onprogress) {
  if (!crypto.subtle) throw new Explained("Browsers check hashes only on HTTPS and on localhost, and this page is on neither.");
  const [head, lines] = [await site.readBurnLogHead(), [...log.lines]];
  async function* pages() {
    while (lines.length < head.seq) {
      onprogress(lines.length, head.seq);
      const { items } = await site.listBurnLog({ bulk: true, cursor: lines.length });
      if (!items.length) return;
      lines.push(...items.slice(0, head.seq - lines.length));
      yield items;
    }
  }
  await verifyChain(pages(), head, log.head, lines.at(-1));
  return { head, lines };
}

/** Gives the error if the server could not be asked. */
async function check(onprogress) {
  try {
    log = await verify(onprogress);
    showLog(log, withStorage((storage) => (storage.setItem(REMEMBERED, JSON.stringify(log.head)), true)));
  } catch (error) {
    if (!(error instanceof BrokenChain)) return error;
    say("broken", `History was ${error.harm}.`, `${error.detail[0].toUpperCase()}${error.detail.slice(1)}.`);
    $("#afresh").hidden = !log.head;
  }
}

function showReceipts(found, otherwise, tone = "") {
  const lists = found.slice(-NEWEST).map((line) => {
    const { seq, at_ms, subject, hash } = line;
    const named = { Line: count(seq), When: `${moment(at_ms)} UTC`, What: describe(line), Subject: subject, Hash: hash };
    return element("dl", { className: "facts" }, ...facts(named));
  });
  const words = found.length ? "It is in the chain that was just checked." : otherwise;
  $("#found").replaceChildren(element("p", { className: `notice ${found.length ? "good" : tone}` }, words), ...lists);
}

/** Answers at once from the lines in hand, and again when those written since have been verified. */
async function find(text, pauseMs = 0) {
  const turn = ++lookups;
  showReceipts(lookUp(log.lines, text), "Looking among the newest lines…");
  if (pauseMs) await new Promise((resume) => setTimeout(resume, pauseMs));
  const failure = await (checking = checking.then(() => check(() => {})));
  if (turn !== lookups) return;
  const found = lookUp(log.lines, text);
  if (failure) return showReceipts(found, `The newest lines could not be fetched. ${sentence(failure)}`, "bad");
  const explanation = whyNoLine(found, text);
  showReceipts(found, explanation || "No line of the chain matches that.", explanation ? "" : "bad");
  if (explanation && found.length) $("#found").append(element("p", { className: "notice" }, explanation));
}

$("#lookup form").addEventListener("submit", (event) => {
  event.preventDefault();
  find(input.value);
});
$("#afresh").addEventListener("click", () => {
  localStorage.removeItem(REMEMBERED);
  location.reload();
});

say("checking", "Checking the chain…", "");
const failure = await check(showProgress);
if (failure) say("unchecked", "The chain could not be checked.", `That says nothing about it either way. ${sentence(failure)}`);

input.value = new URLSearchParams(location.search).get("receipt") ?? "";
if (input.value && !$("#lookup").hidden) find(input.value, SECOND_LOOK_MS);
