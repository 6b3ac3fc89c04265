// How the Memory page words what the server calls by other names.

export const KINDS = {
  episode: "Episode",
  claim: "Claim",
  relationship: "Relationship",
  intention: "Intention",
  self_model: "About itself",
  procedure: "Procedure",
  reflection: "Reflection",
};

export const ASSERTIONS = {
  observed_fact: "Something it observed",
  participant_claim: "Something it was told",
  interpretation: "Its own interpretation",
  verified_result: "Something it checked",
};

export const STATUSES = { active: "Open", paused: "Paused", completed: "Done", abandoned: "Abandoned" };

export const counted = (number, one) => `${number.toLocaleString("en")} ${one}${number === 1 ? "" : "s"}`;

function formatter(options) {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (at) => format.format(new Date(at));
}

export const day = formatter({ dateStyle: "medium" });
export const moment = formatter({ dateStyle: "medium", timeStyle: "short" });
export const monthAndYear = formatter({ month: "long", year: "numeric" });
export const shortMonth = formatter({ month: "short" });

/** A payload as its `text`, if it has one, and whatever else it holds as JSON. Either may be empty. */
export function partsOf(payload) {
  const { text, ...rest } = payload;
  const hasText = typeof text === "string";
  const data = hasText ? rest : payload;
  return { hasText, text: hasText ? text : "", data: Object.keys(data).length ? JSON.stringify(data, null, 2) : "" };
}
