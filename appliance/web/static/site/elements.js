// Builds elements. Children that are strings become text, never markup.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A notice that screen readers announce at once. */
export const alertOf = (...children) => element("p", { className: "notice bad", role: "alert" }, ...children);

/** An element with a class. Children that are false, null or empty are left out. */
export const part = (tag, className, ...children) => element(tag, { className }, ...children.filter(Boolean));

/** `name` lets the button keep the focus when its region is drawn again. */
export const button = (label, onclick, { className = "quiet", name = label } = {}) =>
  element("button", { type: "button", className, name, onclick }, label);
