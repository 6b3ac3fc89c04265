// The clip player: frames on a canvas, the score through the synthesiser, and the burn, on time or early.

import { alertOf, element } from "./elements.js";
import { request } from "./request.js";
import { play } from "./synth.js";

const POLL_MS = 20_000;

const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");
const two = (number) => String(number).padStart(2, "0");

const players = new Map(); // by their clips' ids, until they burn
let music; // One clip sounds at a time.

function painter(canvas, { palette, width, height, frames }) {
  const context = Object.assign(canvas, { width, height }).getContext("2d");
  const colours = palette.map((colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16)).concat(255));
  const image = context.createImageData(width, height);
  return (number) => {
    const frame = frames[number];
    for (let pixel = 0; pixel < frame.length; pixel++) image.data.set(colours[parseInt(frame[pixel], 16)], pixel * 4);
    context.putImageData(image, 0, 0);
  };
}

class Player {
  visible = false;
  shown = 0;

  constructor(reel) {
    this.element = reel;
    this.id = reel.dataset.clip;
    this.motion = reel.querySelector("[name=motion]");
    this.sound = reel.querySelector("[name=sound]");
    this.deadline = Date.now() + Date.parse(reel.dataset.expires) - Number(reel.dataset.now);
    players.set(this.id, this);
    this.ticker = setInterval(() => this.countDown(), 500);
    this.watcher = new IntersectionObserver((changes) => this.onScroll(changes.at(-1).isIntersecting));
    this.watcher.observe(reel);
    this.countDown();
  }

  /** A clip is fetched when it first comes into view, and moves only while it is there. */
  async onScroll(visible) {
    this.visible = visible;
    if (visible) await (this.loaded ??= this.load());
    this.animate();
  }

  async load() {
    try {
      this.clip = await request("GET", `/api/clips/${this.id}`);
    } catch (error) {
      if (error.status === 410) return this.burn();
      this.loaded = null; // The next poll tries again.
      return this.element.append((this.complaint ??= alertOf("This clip has not loaded yet. Trying again…")));
    }
    this.complaint?.remove();
    if (!this.element.isConnected) return;
    this.paint = painter(this.element.querySelector("canvas"), this.clip);
    this.paint(0);
    this.motion.hidden = this.clip.frames.length < 2;
    this.sound.hidden = !this.clip.score?.notes.length;
    this.motion.addEventListener("click", () => this.setMoving(!this.moving));
    this.sound.addEventListener("click", () => this.toggleSound());
    reducedMotion.addEventListener("change", () => this.setMoving(!reducedMotion.matches));
    this.setMoving(!reducedMotion.matches);
  }

  setMoving(moving) {
    this.moving = moving && this.clip.frames.length > 1;
    this.motion.textContent = moving ? "Pause" : "Play";
    this.animate();
  }

  animate() {
    clearInterval(this.animation);
    if (!this.moving || !this.visible || !this.element.isConnected) return;
    const advance = () => this.paint((this.shown = (this.shown + 1) % this.clip.frames.length));
    this.animation = setInterval(advance, 1000 / this.clip.fps);
  }

  toggleSound() {
    const wasOn = this.sound.ariaPressed === "true";
    music?.stop();
    if (wasOn) return;
    this.sound.ariaPressed = "true";
    music = play(this.clip.score, { loop: true, onend: () => (this.sound.ariaPressed = "false") });
  }

  countDown() {
    const left = Math.ceil((this.deadline - Date.now()) / 1000);
    if (left <= 0) return this.burn();
    const clock = [Math.floor(left / 3600), two(Math.floor(left / 60) % 60), two(left % 60)].join(":");
    this.element.querySelector("time").textContent = `in ${clock}`;
  }

  burn() {
    this.takeDown("This clip has burned. ", element("a", { href: `/burn-log?receipt=${this.id}` }, "See its receipt"));
  }

  /** An open page is no way to keep a clip: it goes from here too, with its caption and comments. */
  takeDown(...explanation) {
    players.delete(this.id);
    clearInterval(this.ticker);
    clearInterval(this.animation);
    this.watcher.disconnect();
    if (this.sound.ariaPressed === "true") music.stop();
    this.element.closest("[data-burns]")?.replaceChildren(element("p", { className: "empty" }, ...explanation));
  }
}

/** Takes down the clips that have been deleted since the page was opened. */
async function poll() {
  if (!players.size) return;
  const ids = new URLSearchParams([...players.keys()].map((id) => ["id", id]));
  const gone = await request("GET", `/clips/gone?${ids}`).catch(() => null);
  if (!gone) return;
  for (const id of gone.burned) players.get(id)?.burn();
  for (const id of gone.hidden) players.get(id)?.takeDown("This clip has been taken down.");
  for (const player of players.values()) if (!player.loaded) player.onScroll(player.visible);
}

for (const reel of document.querySelectorAll("[data-clip]")) new Player(reel);
// A hidden tab asks only while a clip can be heard, and catches up as soon as it is shown.
setInterval(() => (!document.hidden || document.querySelector(".reel [aria-pressed=true]")) && poll(), POLL_MS);
document.addEventListener("visibilitychange", () => document.hidden || poll());
addEventListener("online", poll);
