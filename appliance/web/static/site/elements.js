// Builds elements. Children that are strings become text, never markup.

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A notice that screen readers announce at once. */
export const alertOf = (...children) => element("p", { className: "notice bad", role: "alert" }, ...children);
