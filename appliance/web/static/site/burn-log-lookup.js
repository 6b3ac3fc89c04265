// Finds the lines of the burn log that someone means by what they have typed or pasted.

const ID_OR_HASH = /\b(?:[a-z]+_)?[0-9a-f]{24,64}\b/g;
const NUMBER = String.raw`(\d{1,3}(?:[,.'’\s]\d{3})+|\d+)`; // with any country's thousands separator
const BARE_NUMBER = new RegExp(`^#?${NUMBER}\\.?$`);
const LINE_NUMBER = new RegExp(`\\bline:? #?${NUMBER}`);

function receiptIn(text) {
  try {
    const pasted = JSON.parse(text);
    return pasted.receipt ?? pasted;
  } catch {
    return null;
  }
}

/**
 * `text` is a receipt as JSON, all of which must match; or holds ids or hashes, as an address does; or is a line's
 * number, alone or in a command's sentence.
 */
export function lookUp(lines, text) {
  const receipt = receiptIn(text);
  if (receipt?.hash) return lines.filter((line) => Object.entries(receipt).every(([name, value]) => line[name] === value));
  const typed = text.normalize("NFKC").trim().toLowerCase();
  const names = new Set([typed, ...(typed.match(ID_OR_HASH) ?? [])]);
  const named = lines.filter((line) => names.has(line.hash) || names.has(line.subject));
  // A number never stands in for a hash: a receipt with a false hash must not be confirmed.
  if (named.length || /[0-9a-f]{64}/.test(typed)) return named;
  const seq = Number((typed.match(BARE_NUMBER) ?? typed.match(LINE_NUMBER))?.[1].replace(/\D/g, ""));
  return lines.filter((line) => line.seq === seq);
}
