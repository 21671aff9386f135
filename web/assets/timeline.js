// <job-timeline>: a job's attempts as bars, in a band for each node. It draws on a canvas, so ten thousand cost little.

import { h } from "./dom.js";
import { byPlace, duration } from "./format.js";

export const LEGEND = {
  blue: "map beside its data",
  teal: "map in the same rack",
  sand: "map elsewhere",
  violet: "reduce",
  bad: "failed",
  grey: "killed or lost",
  retry: "retry or backup",
  straggler: "straggler",
};

const LOCALITY = {
  node: ["blue", "beside its data"],
  rack: ["teal", "in the same rack as its data"],
  remote: ["sand", "in another rack than its data"],
};
const AXIS_HEIGHT = 24;
const LABEL_HEIGHT = 12;
/** Lanes shrink, within their limits, to keep the whole near this height. */
const GOOD_HEIGHT = 520;
const LANE = { least: 2, most: 24 };
const TICKS_MS = [1, 2, 5, 10, 20, 50, 100, 200, 500].concat(
  [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400].map((seconds) => 1000 * seconds),
);

export const nameOf = ({ phase, task, number }) => `${phase} ${task}${number ? `, attempt ${number + 1}` : ""}`;

export function describe(attempt) {
  const { state, took, place, locality, straggler, backup, input, message } = attempt;
  const where = [place.address, LOCALITY[locality]?.[1]].filter(Boolean).join(", ");
  const outcome = `${state} ${state === "running" ? "for" : "after"} ${duration(took)}`;
  return [nameOf(attempt), outcome, where, straggler && "straggler", backup && "backup", input, message].filter(Boolean);
}

function toneOf({ state, phase, locality }) {
  if (state === "failed") return "bad";
  if (state === "killed" || state === "lost") return "grey";
  return phase === "reduce" ? "violet" : (LOCALITY[locality]?.[0] ?? "sand");
}

/** A band for each node, with as few lanes as hold its attempts without overlap. */
function arrange(attempts) {
  const bands = [...Map.groupBy(attempts, (attempt) => attempt.node).values()].map((own) => {
    const lanes = [];
    for (const attempt of own.sort((a, b) => a.started - b.started)) {
      const free = lanes.find((lane) => lane.at(-1).started + lane.at(-1).took <= attempt.started);
      if (free) free.push(attempt);
      else lanes.push([attempt]);
    }
    return { ...own[0].place, lanes };
  });
  return bands.sort(byPlace);
}

class Timeline extends HTMLElement {
  #canvas = h("canvas", { role: "img", "aria-label": "Attempts over time on each node" });
  #tip = h("div.tip", { hidden: "" });
  #resizes = new ResizeObserver(() => this.#draw());
  #theme = matchMedia("(prefers-color-scheme: dark)");
  #bands = [];
  #bars = [];
  #start = 0;
  #span = 1;

  connectedCallback() {
    this.replaceChildren(this.#canvas, this.#tip);
    this.#resizes.observe(this);
    this.#theme.onchange = () => this.#draw();
    this.#canvas.onpointermove = this.#canvas.onpointerdown = (event) => this.#point(event);
    this.#canvas.onpointerleave = () => (this.#tip.hidden = true);
  }

  disconnectedCallback() {
    this.#resizes.disconnect();
    this.#theme.onchange = null;
  }

  show(attempts, start, end) {
    [this.#bands, this.#start, this.#span] = [arrange(attempts), start, Math.max(1, end - start)];
    this.#draw();
  }

  #draw() {
    const lanes = this.#bands.reduce((total, band) => total + band.lanes.length, 0);
    const lane = Math.max(LANE.least, Math.min(LANE.most, Math.floor(GOOD_HEIGHT / lanes)));
    const padding = Math.floor(lane / 4);
    const [width, height] = [this.clientWidth, AXIS_HEIGHT + lanes * lane + this.#bands.length * (2 * padding + 1)];
    const pen = this.#prepare(width, height);
    // Where bands are too thin for their nodes' names, each rack is named once.
    const isDense = lane + 2 * padding < LABEL_HEIGHT;
    const labelOf = (band) => (isDense ? band.rack : band.address);
    const widest = this.#bands.reduce((most, band) => Math.max(most, pen.measureText(labelOf(band)).width), 0);
    const left = Math.min(width / 3, widest + 16);
    const scale = (width - left - 2) / this.#span;
    this.#drawAxis(pen, left, scale, height);
    this.#bars = [];
    let [top, labelled] = [AXIS_HEIGHT, -Infinity];
    this.#bands.forEach((band, index) => {
      const tall = band.lanes.length * lane + 2 * padding + 1;
      if (!index || labelOf(band) !== labelOf(this.#bands[index - 1])) {
        pen.paint("line").fillRect(0, top, width, 1);
        if (top - labelled >= LABEL_HEIGHT) {
          pen.paint("quiet").fillText(labelOf(band), 0, top + (isDense ? LABEL_HEIGHT : tall / 2), left - 8);
          labelled = top;
        }
      }
      band.lanes.forEach((attempts, row) => {
        const y = top + 1 + padding + row * lane;
        for (const attempt of attempts) {
          const x = left + Math.max(0, attempt.started - this.#start) * scale;
          this.#bars.push({ attempt, x, y, width: Math.max(1.5, attempt.took * scale), height: lane });
        }
      });
      top += tall;
    });
    // Failures go on top and are found first, since they are often brief.
    this.#bars.sort((a, b) => (a.attempt.state === "failed") - (b.attempt.state === "failed"));
    for (const bar of this.#bars) drawBar(pen, bar);
  }

  /** A context that counts in CSS pixels, and whose `paint` takes the name of a colour in the style sheet. */
  #prepare(width, height) {
    Object.assign(this.#canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    this.#canvas.style.height = `${height}px`;
    const [pen, style, colours] = [this.#canvas.getContext("2d"), getComputedStyle(this), {}];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `12px ${style.fontFamily}`;
    pen.textBaseline = "middle";
    pen.paint = (tone) => {
      pen.fillStyle = pen.strokeStyle = colours[tone] ??= style.getPropertyValue(`--${tone}`);
      return pen;
    };
    return pen;
  }

  #drawAxis(pen, left, scale, height) {
    const step = TICKS_MS.find((tick) => tick * scale >= 90) ?? this.#span;
    for (let time = 0; time < this.#span; time += step) {
      const [x, label] = [Math.round(left + time * scale), time ? duration(time) : "0"];
      pen.paint("line").fillRect(x, 4, 1, height);
      if (x + 5 + pen.measureText(label).width < this.clientWidth) pen.paint("quiet").fillText(label, x + 5, 11);
    }
  }

  #point({ offsetX: x, offsetY: y }) {
    const bar = this.#bars.findLast((it) => y >= it.y && y < it.y + it.height && x >= it.x - 1 && x <= it.x + it.width + 1);
    this.#tip.hidden = !bar;
    if (!bar) return this.#canvas.removeAttribute("data-action");
    Object.assign(this.#canvas.dataset, { action: "log", subject: bar.attempt.id });
    this.#tip.replaceChildren(...describe(bar.attempt).map((line) => h("div", line)));
    this.#tip.style.left = `${Math.min(x + 12, this.clientWidth - this.#tip.offsetWidth)}px`;
    this.#tip.style.top = `${y + 16}px`;
  }
}

function drawBar(pen, { attempt, x, y, width, height }) {
  const [long, tall] = [width > 3 ? width - 1 : width, height - Math.floor(height / 6)];
  const isThin = tall < 8;
  const standsOut = attempt.straggler || attempt.state === "failed";
  // Among thousands of thin bars, the ordinary ones recede.
  pen.globalAlpha = (attempt.state === "running" ? 0.55 : 1) * (isThin && !standsOut ? 0.5 : 1);
  pen.beginPath();
  pen.roundRect(x, y, long, tall, isThin ? 0 : 3);
  pen.paint(isThin && attempt.straggler && attempt.state !== "failed" ? "warn" : toneOf(attempt)).fill();
  pen.globalAlpha = 1;
  if (attempt.straggler && !isThin) pen.paint("warn").fillRect(x, y + tall - 4, long, 4);
  if (attempt.number > 0) pen.paint("text").fillRect(x, y, Math.min(long, 3), tall);
}

customElements.define("job-timeline", Timeline);
