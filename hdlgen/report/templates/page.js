"use strict";
// The encoding here mirrors hdlgen/circuit/columns.py, and a browser test holds the two together.
const model = JSON.parse(document.getElementById("model").textContent);
const boxes = model.columns.map((_, place) => document.getElementById("cell" + place));
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const UNCOVERED = { invalid: true, note: "its proved rules do not cover this value" };

function roundHalfToEven(value) {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 !== 0 ? rounded - 1 : rounded;
}

function missingCell(column) {
  return { code: column.fill, missing: true, note: "missing" };
}

function stepsOf(column, value) {
  if (column.grid) {
    const [first, spacing, divisor] = column.grid;
    const nearest = roundHalfToEven((value - column.offset) / (2 * column.step));
    const point = (first + nearest * spacing) / divisor;
    return 2 * nearest + (value > point) - (value < point);
  }
  const scaled = roundHalfToEven(((value - column.offset) / column.step) * model.edge) / model.edge;
  return column.rounding === "down" ? Math.floor(scaled) : Math.trunc(scaled);
}

function numberCell(column, text) {
  const standIn = (word) => word === text || (NUMBER.test(word) && Number(word) === Number(text));
  if (text === "" || column.sentinels.some(standIn)) return missingCell(column);
  if (!NUMBER.test(text)) return { invalid: true, note: "type a plain number, such as 12.5" };
  const value = Number(text);
  if (column.refused.some(([low, high]) => (low ?? -Infinity) < value && value < (high ?? Infinity))) return UNCOVERED;
  const steps = stepsOf(column, value);
  const code = Math.min(Math.max(steps, column.low), column.high);
  if (code !== steps) return { code, note: "beyond its range: read as the end of that" };
  const outside = value < column.seen[0] || value > column.seen[1];
  return { code, note: outside ? "outside the trained range" : "" };
}

function categoryCell(column, choice) {
  if (choice === "other" && column.refuses_others) return UNCOVERED;
  if (choice === "other" && column.other !== null) return { code: column.other, note: "" };
  return choice === "" || choice === "other" ? missingCell(column) : { code: Number(choice), note: "" };
}

function encode(column, text) {
  if (column.kind === "text") {
    const words = new Set(text.toLowerCase().match(/[\p{L}\p{N}_]+/gu));
    return { bits: column.words.map((word) => Number(words.has(word))), note: "" };
  }
  const cell = (column.kind === "number" ? numberCell : categoryCell)(column, text.trim());
  if (cell.invalid) return cell;
  const bit = (_, place) => Number((BigInt(cell.code) >> BigInt(place)) & 1n);
  const flag = column.flag ? [Number(Boolean(cell.missing))] : [];
  return { bits: [...Array.from({ length: column.width }, bit), ...flag], note: cell.note };
}

function simulate(cells) {
  const nodes = new Uint8Array(1 + model.inputs + model.gates.length / 2);
  const read = (literal) => nodes[literal >> 1] ^ (literal & 1);
  cells.forEach((cell, place) => nodes.set(cell.bits, 1 + model.columns[place].input));
  for (let at = 0; at < model.gates.length; at += 2) {
    nodes[1 + model.inputs + at / 2] = read(model.gates[at]) & read(model.gates[at + 1]);
  }
  const word = (literals) => literals.reduceRight((sum, literal) => 2n * sum + BigInt(read(literal)), 0n);
  const code = model.signed ? BigInt.asIntN(model.outputs.length, word(model.outputs)) : word(model.outputs);
  return { code: Number(code), total: Number(word(model.score?.outputs ?? [])) };
}

function answer(code) {
  const { classes, scale, offset } = model.meaning;
  return classes ? classes[code] : String(Number((code * scale + offset).toPrecision(10)));
}

function update() {
  const cells = model.columns.map((column, place) => encode(column, boxes[place].value));
  cells.forEach((cell, place) => (document.getElementById("note" + place).textContent = cell.note));
  const found = cells.some((cell) => cell.invalid) ? null : simulate(cells);
  show("decision", found ? answer(found.code) : "(correct the marked value)");
  const byPoints = found && model.score?.classes[Number(found.total >= model.score.cutoff)];
  show("overruled", found && byPoints !== found.code ? "A rule gives this answer, whatever the total and its risk." : "");
  show("total", found?.total ?? "");
  show("risk", model.score?.risks[found?.total] ?? "");
}

function show(id, text) {
  const element = document.getElementById(id);
  if (element) element.textContent = text;
}

function fillIn(number) {
  model.rows[number].forEach((cell, place) => {
    const choice = model.columns[place].categories?.indexOf(cell);
    boxes[place].value = cell === null ? "" : choice === -1 ? "other" : (choice ?? cell);
  });
  show("source", `The values below are those of row ${number} of the table.`);
  update();
}

function edited() {
  if (chooser) chooser.value = "";
  show("source", "The values below have been changed by hand.");
  update();
}

const chooser = document.getElementById("rows");
chooser?.addEventListener("change", () => chooser.value !== "" && fillIn(chooser.value));
boxes.forEach((box) => box.addEventListener("input", edited));
window.addEventListener("pageshow", update);
update();
