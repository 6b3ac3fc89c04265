// Which way text runs, by the rule of social/direction.py. A browser's own guess goes by the first letter alone, and so
// reverses a Persian sentence that opens with a Latin name.
import { element, part } from "../site/elements.js";

const MAX_FOREIGN_WORDS = 3;
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;

/** For each word, whether its first letter runs from the right. */
const initialsOf = (text) => Array.from(text.matchAll(/(\p{L})\S*/gu), ([, letter]) => RIGHT_TO_LEFT.test(letter));

export function directionOf(text) {
  const initials = RIGHT_TO_LEFT.test(text) ? initialsOf(text) : [];
  const own = initials.filter(Boolean).length;
  const others = initials.length - own;
  return (initials[0] ? others <= own * MAX_FOREIGN_WORDS : others < own) ? "rtl" : "ltr";
}

/** A name or a title within a line of the page's own words. */
export const named = (className, text) => element("bdi", { className, dir: directionOf(text) }, text);

/** The same, where only a string will do. */
export const isolated = (text) => `${directionOf(text) === "rtl" ? "\u2067" : "\u2066"}${text}\u2069`;

/** Plain text in which each line is a paragraph. `className` includes "text". */
export function paragraphs(tag, className, text) {
  const lines = RIGHT_TO_LEFT.test(text) ? text.split(/(?<=\n)/) : [text];
  return part(tag, className, ...lines.map((line) => (RIGHT_TO_LEFT.test(line) ? element("span", { dir: directionOf(line) }, line) : line)));
}

/** A field that has `dir` is left to the browser, which can give each line its own, unless it would get one wrong. */
export function fitDirection(field) {
  if (!field.dir || !field.matches("input, textarea")) return;
  const isMisread = (line) => Boolean(initialsOf(line)[0]) !== (directionOf(line) === "rtl");
  field.dir = RIGHT_TO_LEFT.test(field.value) && field.value.split("\n").some(isMisread) ? directionOf(field.value) : "auto";
}

for (const type of ["input", "focusin"]) addEventListener(type, ({ target }) => fitDirection(target), { capture: true });
