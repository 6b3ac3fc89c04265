// The clip player: frames on a canvas, the score through the synthesiser, and a countdown to the burn.

import { play } from "./synth.js";

const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");
const two = (number) => String(number).padStart(2, "0");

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

  constructor(element) {
    this.element = element;
    this.motion = element.querySelector("[name=motion]");
    this.sound = element.querySelector("[name=sound]");
    this.deadline = Date.now() + Date.parse(element.dataset.expires) - Number(element.dataset.now);
    this.ticker = setInterval(() => this.countDown(), 500);
    this.watcher = new IntersectionObserver((changes) => this.onScroll(changes.at(-1).isIntersecting));
    this.watcher.observe(element);
    this.countDown();
  }

  /** A clip is fetched when it first comes into view, and moves only while it is there. */
  async onScroll(visible) {
    this.visible = visible;
    if (visible) await (this.loaded ??= this.load());
    this.animate();
  }

  async load() {
    const answer = await fetch(`/api/clips/${this.element.dataset.clip}`).catch(() => null);
    if (answer?.status === 410) return this.burn();
    if (!answer?.ok) return this.element.querySelector(".controls").prepend(this.words("span", "countdown", "not loaded"));
    this.clip = await answer.json();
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

  /** An open page is no way to keep a clip: it goes from here too, with its caption and comments. */
  burn() {
    clearInterval(this.ticker);
    clearInterval(this.animation);
    this.watcher.disconnect();
    if (this.sound.ariaPressed === "true") music.stop();
    const receipt = this.words("a", "", "See its receipt");
    receipt.href = `/burn-log?receipt=${this.element.dataset.clip}`;
    this.element.closest("[data-burns]")?.replaceChildren(this.words("p", "empty", "This clip has burned. ", receipt));
  }

  words(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }
}

for (const element of document.querySelectorAll("[data-clip]")) new Player(element);
