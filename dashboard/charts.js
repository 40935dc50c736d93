// The drawings. Each has a label that says in words what it shows.

import { svg } from "./dom.js";
import { count, dollars, number, path, percent, shorten, time } from "./format.js";

/** @typedef {{ from: number, to: number, ticks: number[], label: (value: number) => string, title?: string }} Axis */

/**
 * A plot's axes, and where values fall in it.
 * @param {[number, number]} size
 * @param {Axis} across
 * @param {Axis} up
 */
function frame([width, height], across, up) {
  const [left, right, top, bottom] = [58, width - 14, 10, height - (across.title ? 40 : 22)];
  const x = (/** @type {number} */ value) =>
    left + ((value - across.from) / (across.to - across.from || 1)) * (right - left);
  const y = (/** @type {number} */ value) => bottom - ((value - up.from) / (up.to - up.from || 1)) * (bottom - top);
  const anchor = (/** @type {number} */ at) => (at < left + 25 ? "start" : at > right - 25 ? "end" : "middle");
  const axes = [
    up.ticks.map((tick) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, up.label(tick)),
    ]),
    across.ticks.map((tick) =>
      svg("text", { x: x(tick), y: bottom + 16, "text-anchor": anchor(x(tick)) }, across.label(tick)),
    ),
    across.title && svg("text", { x: (left + right) / 2, y: height - 4, "text-anchor": "middle" }, across.title),
    up.title &&
      svg("text", { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, up.title),
  ];
  const draw = (/** @type {string} */ label, /** @type {Child[]} */ ...marks) =>
    svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, axes, marks);
  return { x, y, draw };
}

/** @param {string} title @returns {Axis} */
const shares = (title) => ({ from: 0, to: 1, ticks: [0, 0.25, 0.5, 0.75, 1], label: percent, title });

/**
 * @param {number[]} at
 * @param {number} radius
 * @param {string} kind
 * @param {string} title
 */
const dot = ([cx, cy], radius, kind, title) =>
  svg("circle", { class: `dot ${kind}`, cx, cy, r: radius }, svg("title", {}, title));

/** @param {number[][]} points @param {string} kind */
const line = (points, kind) => svg("polyline", { class: `line ${kind}`, points: points.join(" ") });

/**
 * Three to five round numbers that span a range.
 * @param {number} from
 * @param {number} to
 */
function roundTicks(from, to) {
  const power = 10 ** Math.floor(Math.log10((to - from) / 3));
  const step = power * ([1, 2, 5].find((it) => it * power * 3 >= to - from) ?? 10);
  const [first, last] = [Math.floor(from / step), Math.ceil(to / step)];
  return last > first && last - first < 9
    ? Array.from({ length: last - first + 1 }, (_, at) => (first + at) * step)
    : [from, to];
}

/** A series inside the band that each value was judged by. @param {Api["Point"][]} points */
export function series(points) {
  const values = points.map((it) => it.value);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  // A band far wider than the values would flatten them, so it is cut off.
  const room = (most - least || Math.abs(most) || 1) * 0.5;
  const lowest = Math.max(
    least - room,
    Math.min(least, ...points.map((it) => it.low ?? least)),
    least < 0 ? -Infinity : 0,
  );
  const highest = Math.max(
    Math.min(most + room, Math.max(most, ...points.map((it) => it.high ?? most))),
    lowest + room / 5,
  );
  const ticks = roundTicks(lowest, highest);
  const [from, to] = [ticks[0], ticks[ticks.length - 1]];
  const last = points.length - 1;
  const { x, y, draw } = frame(
    [400, 160],
    { from: 0, to: last, ticks: [...new Set([0, last])], label: (at) => time(points[at].time) },
    { from, to, ticks, label: number },
  );
  const judged = [...points.entries()].filter(([, it]) => it.high !== null);
  const edge = (/** @type {"low" | "high"} */ side) =>
    judged.map(([at, it]) => [x(at), y(Math.min(to, Math.max(from, it[side] ?? from)))]);
  // A limit is drawn only where it is on the chart, so that the edge of the chart is not taken for one.
  const limit = (/** @type {"low" | "high"} */ side) => {
    const isShown = (/** @type {number} */ at) =>
      (points[at]?.[side] ?? Number.NaN) >= from && (points[at][side] ?? 0) <= to;
    const steps = judged
      .filter(([at]) => isShown(at))
      .map(([at, it]) => `${isShown(at - 1) ? "L" : "M"}${x(at)} ${y(it[side] ?? 0)}`);
    return svg("path", { class: "line ideal", d: steps.join("") });
  };
  const abnormal = [...points.entries()].filter(([, it]) => it.severity);
  return draw(
    `${count(points.length, "value")} from ${number(least)} to ${number(most)}, ${abnormal.length} of them abnormal`,
    svg("polygon", { class: "band", points: [...edge("high"), ...edge("low").reverse()].join(" ") }),
    [limit("low"), limit("high")],
    line(
      points.map((it, at) => [x(at), y(it.value)]),
      "own",
    ),
    dot([x(last), y(values[last])], 2.5, "own", number(values[last])),
    abnormal.map(([at, it]) =>
      dot([x(at), y(it.value)], 4, it.severity ?? "", `${it.severity}: ${number(it.value)}, ${time(it.time)}`),
    ),
  );
}

/**
 * What was spent in each period.
 * @param {Api["Spend"][]} periods In order, each keyed by its first day.
 * @param {string} step A day, a week or a month.
 * @param {number | undefined} limit The budget for one.
 */
export function bars(periods, step, limit) {
  const length = 86_400_000 * ({ day: 1, week: 7 }[step] ?? 30);
  const starts = periods.map((it) => Date.parse(it.key ?? ""));
  const [first, last] = [starts[0], starts[starts.length - 1]];
  const ticks = roundTicks(0, Math.max(limit ?? 0, ...periods.map((it) => it.costUsd ?? 0)) || 1);
  const date = (/** @type {number} */ at) => new Date(at).toISOString().slice(0, 10);
  const from = Math.min(first, last - 4 * length);
  const { x, y, draw } = frame(
    innerWidth < 600 ? [340, 200] : [1000, 220],
    {
      from: from - length / 2,
      to: last + length / 2,
      ticks: [...new Set([last - first < 2 * length ? last : first, last])],
      label: date,
    },
    { from: 0, to: ticks[ticks.length - 1], ticks, label: (it) => `$${number(it)}` },
  );
  const width = Math.max(1, (x(first + length) - x(first)) * 0.8);
  const bar = (/** @type {Api["Spend"]} */ { key, costUsd }, /** @type {number} */ at) => {
    const [top, kind] = [y(costUsd ?? 0), (costUsd ?? 0) > (limit ?? Infinity) ? "critical" : "own"];
    const shape = { class: `bar ${kind}`, x: x(starts[at]) - width / 2, y: top, width, height: y(0) - top };
    return svg("rect", shape, svg("title", {}, `${key}: ${dollars(costUsd ?? 0)}`));
  };
  return draw(
    `Cost by ${step}: ${periods
      .slice(-12)
      .map((it) => `${it.key} ${dollars(it.costUsd ?? 0)}`)
      .join(", ")}`,
    periods.map(bar),
    limit !== undefined && [
      line(
        [from - length / 2, last + length / 2].map((it) => [x(it), y(limit)]),
        "ideal critical",
      ),
      svg("text", { class: "strong halo", x: x(from - length / 2) + 6, y: y(limit) + 14 }, `Budget ${dollars(limit)}`),
    ],
  );
}

/** @typedef {{ name: string, usd: number, chance: number }} Priced */

/**
 * Success against cost, on a scale of ratios. Those that are free stand at its left end.
 * @param {Priced[]} personas
 * @param {Priced[]} frontier
 */
export function costs(personas, frontier) {
  const powers = personas.filter((it) => it.usd > 0).map((it) => Math.log10(it.usd));
  const hasFree = powers.length < personas.length;
  const from = Math.floor(Math.min(...powers, 0) - 0.05) - Number(hasFree);
  const to = Math.ceil(Math.max(...powers, from + 1) + 0.05);
  const ticks = Array.from({ length: to - from + 1 }, (_, at) => from + at);
  const label = (/** @type {number} */ it) => (hasFree && it === from ? "Free" : dollars(10 ** it));
  const across = { from, to, ticks, label, title: "Mean cost of an attempt" };
  const { x, y, draw } = frame(innerWidth < 600 ? [340, 280] : [520, 320], across, shares("Chance"));
  const at = (/** @type {Priced} */ it) => [x(Math.max(from, Math.log10(it.usd))), y(it.chance)];
  const mark = (/** @type {Priced} */ it) =>
    dot(
      at(it),
      4.5,
      frontier.includes(it) ? "own" : "other",
      `${it.name}: ${percent(it.chance)} for ${dollars(it.usd)}`,
    );
  return draw(
    `Success against cost for ${count(personas.length, "agent")}`,
    line(frontier.map(at), "own"),
    personas.filter((it) => !frontier.includes(it)).map(mark),
    frontier.map(mark),
    frontier.map((it, place) =>
      svg(
        "text",
        {
          class: "strong",
          x: at(it)[0] + (place % 2 ? 2 : -7),
          y: at(it)[1] - (place % 2 ? 9 : 5),
          "text-anchor": place % 2 ? "middle" : "end",
        },
        place + 1,
      ),
    ),
  );
}

/** What was said against what came true. @param {Api["Evaluation"][]} models Portent's first. */
export function reliability(models) {
  const { x, y, draw } = frame([340, 300], shares("The chance that was given"), shares("How often it came true"));
  const curve = (/** @type {Api["Evaluation"]} */ { model, reliability, cases }, /** @type {number} */ place) => {
    const kind = ["own", "other", "third"][place];
    const mark = (/** @type {Api["Bin"]} */ it) =>
      dot(
        [x(it.said), y(it.observed)],
        2.5 + 6 * Math.sqrt(it.cases / cases),
        kind,
        `${model}: said ${percent(it.said)}, saw ${percent(it.observed)} in ${count(it.cases, "case")}`,
      );
    return [
      line(
        reliability.map((it) => [x(it.said), y(it.observed)]),
        kind,
      ),
      reliability.map(mark),
    ];
  };
  return draw(
    `A reliability diagram, with a mean gap of ${percent(models[0].ece)} from the diagonal`,
    line(
      [
        [x(0), y(0)],
        [x(1), y(1)],
      ],
      "ideal",
    ),
    models.map(curve).reverse(),
  );
}

/** What a change could reach, as a tree from the code that the issue names. @param {Reached[]} reached */
export function blastRadius(reached) {
  const [column, row] = [230, 26];
  /** @type {Child[]} */
  const marks = [];
  let [rows, columns] = [0, 1];
  /**
   * Draws a node and all beyond it, and gives its height.
   * @param {string} id
   * @param {number} depth
   * @param {Reached} [own]
   * @returns {number}
   */
  const grow = (id, depth, own) => {
    const [x, y] = [14 + depth * column, 18 + rows * row];
    const children = reached.filter((it) => it.via === id && depth < reached.length);
    const name = shorten(path(id).split("/").filter(Boolean).slice(-2).join("/"), 200);
    const label = `${name.length > 23 ? `…${name.slice(-22)}` : name}${own ? ` ${percent(own.probability)}` : ""}`;
    [rows, columns] = [rows + Number(children.length === 0), Math.max(columns, depth + 1)];
    for (const child of children) {
      const [to, bend] = [grow(child.node, depth + 1, child), x + column - 20];
      marks.unshift(
        svg("path", {
          class: "link",
          d: `M${x} ${y}H${bend - 8}Q${bend} ${y} ${bend} ${Math.min(to, y + 8)}V${Math.max(y, to - 8)}Q${bend} ${to} ${bend + 8} ${to}H${x + column}`,
        }),
      );
    }
    const title = own ? `${path(id)}: ${percent(own.probability)}, by ${own.edge}` : `${path(id)}: named by the issue`;
    marks.push(
      dot([x, y], own ? 3 + 5 * own.probability : 8, own ? (own.isTest ? "third" : "own") : "critical", title),
    );
    marks.push(svg("text", { class: "strong halo", x: x + 13, y: y + 4 }, label));
    return y;
  };
  for (const source of new Set(reached.map((it) => it.via).filter((via) => reached.every((it) => it.node !== via)))) {
    grow(source, 0);
  }
  const label = `A change could reach ${reached.map((it) => path(it.node)).join(", ")}`;
  return svg(
    "svg",
    { class: "tree", width: columns * column, height: rows * row + 10, role: "img", "aria-label": label },
    marks,
  );
}
