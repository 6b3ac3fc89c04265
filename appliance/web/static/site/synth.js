// Plays a score, {bpm, notes: [{beat, length, pitch, voice}]}, with the Web Audio API.

// `decay` is the seconds in which a struck sound falls to a third; without it the note is held.
const VOICES = {
  square: { wave: "square", level: 0.35 },
  triangle: { wave: "triangle", level: 0.9 },
  sawtooth: { wave: "sawtooth", level: 0.35 },
  sine: { wave: "sine", level: 0.9 },
  noise: { wave: "noise", level: 0.6, decay: 0.08 },
  pulse: { wave: "square", level: 0.35, decay: 0.4 },
  saw: { wave: "sawtooth", level: 0.35 },
  lead: { wave: "sawtooth", level: 0.4, cutoff: 3000 },
  bass: { wave: "sawtooth", level: 0.7, cutoff: 500 },
  pad: { wave: "sawtooth", level: 0.3, cutoff: 1000, attack: 0.25 },
  pluck: { wave: "sawtooth", level: 0.6, cutoff: 2200, decay: 0.15 },
  bell: { wave: "sine", level: 1, decay: 0.5 },
  piano: { wave: "triangle", level: 1, decay: 0.6 },
  organ: { wave: "square", level: 0.35, cutoff: 1800 },
  drum: { wave: "sine", level: 1.4, decay: 0.1, drop: true },
  kick: { wave: "sine", level: 1.4, decay: 0.1, drop: true },
  snare: { wave: "noise", level: 0.7, decay: 0.07 },
  hat: { wave: "noise", level: 0.3, decay: 0.02 },
};
const NUMBERED = Object.values(VOICES).slice(0, 5);
const RELEASE = 0.02;
const LOOKAHEAD = 2; // seconds; a background tab's timers fire only once a second

let shared;
const hisses = new WeakMap();

/** How long the score lasts, in seconds. */
export function duration(score) {
  return (Math.max(0, ...score.notes.map((note) => note.beat + note.length)) * 60) / score.bpm;
}

function hiss(context) {
  if (!hisses.has(context)) {
    const buffer = context.createBuffer(1, context.sampleRate, context.sampleRate);
    buffer.copyToChannel(Float32Array.from({ length: buffer.length }, () => Math.random() * 2 - 1), 0);
    hisses.set(context, buffer);
  }
  return new AudioBufferSourceNode(context, { buffer: hisses.get(context), loop: true });
}

/** Schedules one note into `output`, from `start` for `seconds`. */
export function sound(output, note, start, seconds) {
  const { context } = output;
  const voice = VOICES[note.voice] ?? NUMBERED[note.voice % NUMBERED.length] ?? VOICES.triangle;
  const frequency = 440 * 2 ** ((note.pitch - 69) / 12);
  const source = voice.wave === "noise" ? hiss(context) : new OscillatorNode(context, { type: voice.wave, frequency });
  if (voice.drop) source.frequency.setValueAtTime(frequency * 2, start).setTargetAtTime(frequency / 2, start, 0.04);

  const envelope = new GainNode(context, { gain: 0 });
  const peak = start + Math.min(voice.attack ?? 0.008, seconds / 2);
  envelope.gain.setValueAtTime(0, start).linearRampToValueAtTime(voice.level, peak);
  if (voice.decay) envelope.gain.setTargetAtTime(0, peak, voice.decay);
  envelope.gain.setTargetAtTime(0, start + seconds, RELEASE);

  source.connect(new BiquadFilterNode(context, { frequency: voice.cutoff ?? 9000 })).connect(envelope).connect(output);
  source.start(start);
  source.stop(start + seconds + RELEASE * 6);
}

/**
 * Starts the score, which browsers allow only after a click or a key press.
 * Returns {stop(), position()}, the position in seconds. `onend` is called once, however it ends.
 */
export function play(score, { loop = false, onend = () => {} } = {}) {
  const context = (shared ??= new AudioContext());
  context.resume();
  // However many notes sound at once, the limiter keeps them at a civil volume.
  const limiter = new DynamicsCompressorNode(context, { threshold: -12, ratio: 20 });
  const volume = new GainNode(context, { gain: 0.25 });
  limiter.connect(volume).connect(context.destination);

  const notes = score.notes.toSorted((a, b) => a.beat - b.beat);
  const beat = 60 / score.bpm;
  const lap = Math.max(duration(score), beat);
  const began = context.currentTime + 0.05;
  let next = 0;
  let timer = setInterval(advance, 100);

  function advance() {
    for (; notes.length && (loop || next < notes.length); next++) {
      const note = notes[next % notes.length];
      const start = began + Math.floor(next / notes.length) * lap + note.beat * beat;
      if (start > context.currentTime + LOOKAHEAD) return;
      sound(limiter, note, start, note.length * beat);
    }
    if (context.currentTime > began + lap + RELEASE * 6) stop();
  }

  function stop() {
    if (timer === null) return;
    clearInterval(timer);
    timer = null;
    volume.disconnect();
    onend();
  }

  advance();
  return { stop, position: () => Math.max(0, context.currentTime - began) % (loop ? lap : Infinity) };
}
