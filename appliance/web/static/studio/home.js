// The home's editor.
import { whenChanged } from "../owner/forms.js";
import { muse } from "../owner/session.js";
import { $ } from "../site/elements.js";
import { homeBody } from "./api.js";
import { HOME, edited, same } from "./draft.js";
import { mountEditor } from "./editor.js";
import { mountPictures } from "./pictures.js";
import { mountPreview } from "./preview.js";
import { draftAt, putDraft, state, subscribe } from "./state.js";

const desk = $("#home-tab");
const form = $("#home-form");

/** The colours of a theme, by field name. */
function colorsOf(theme) {
  const { colors } = [...form.elements.theme].find(({ value }) => value === theme).dataset;
  return Object.entries(JSON.parse(colors)).map(([name, color]) => [`colors.${name}`, color]);
}

/** A colour that is not set shows as the theme's. */
function shown({ text }) {
  const colors = colorsOf(text.theme).map(([name, color]) => [name, text[name] || color]);
  return { ...text, ...Object.fromEntries(colors) };
}

function describe({ base }) {
  const { publishedHome, readAt } = state.site;
  if (publishedHome === undefined) return { id: state.owner.actorId, atRest: "Loading…" };
  const described = { id: state.owner.actorId, published: Boolean(publishedHome), readAt };
  if (!publishedHome) return { ...described, atRest: "This home is not published." };
  return {
    ...described,
    atRest: same(publishedHome, base) ? "This is what visitors see." : "Saved, but not yet published.",
  };
}

function resetColors(draft) {
  putDraft(edited(draft, Object.fromEntries(colorsOf(draft.text.theme).map(([name]) => [name, ""]))));
}

function showTracks(tracks) {
  form.elements.song.replaceChildren(new Option("None", ""), ...tracks.map(({ id, title }) => new Option(title, id)));
}

export function mountHome() {
  // These draw the choices, so they come before the editor, which selects among them.
  subscribe(whenChanged(() => state.site.tracks.map(({ id, title }) => ({ id, title })), showTracks));
  mountPictures();

  const draft = () => draftAt(HOME);
  mountEditor(desk, { draft, drafts: () => [draft()].filter(Boolean), shown, describe, actions: { resetColors } });

  const sheet = new CSSStyleSheet();
  document.adoptedStyleSheets.push(sheet);
  mountPreview(desk, {
    select: () => draft() && { key: state.owner.actorId, text: draft().text },
    ask: (text) => muse.previewHome(homeBody(text)),
    draw({ html, css } = { html: "", css: "" }) {
      $("#stage").innerHTML = html; // Rendered and escaped by the server, like the home itself.
      sheet.replaceSync(css);
    },
  });
}
