"use strict";
// The encoding here mirrors hdlgen/circuit/columns.py, and a browser test holds the two together.
const model = JSON.parse(document.getElementById("model").textContent);
const boxes = model.columns.map((_, place) => document.getElementById("cell" + place));
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

function roundHalfToEven(value) {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 !== 0 ? rounded - 1 : rounded;
}

function missingCell(column) {
  const seen = column.flag || column.fill === column.other;
  return { code: column.fill, missing: true, note: seen ? "missing" : "missing: a typical value stands in" };
}

function numberCell(column, text) {
  const standIn = (word) => word === text || (NUMBER.test(word) && Number(word) === Number(text));
  if (text === "" || column.sentinels.some(standIn)) return missingCell(column);
  if (!NUMBER.test(text)) return { invalid: true, note: "type a plain number, such as 12.5" };
  const value = Number(text);
  const scaled = roundHalfToEven(((value - column.offset) / column.step) * model.edge) / model.edge;
  const steps = column.rounding === "down" ? Math.floor(scaled) : Math.trunc(scaled);
  const code = Math.min(Math.max(steps, column.low), column.high);
  if (code !== steps) return { code, note: "beyond the circuit's range: read as its end" };
  const outside = value < column.seen[0] || value > column.seen[1];
  return { code, note: outside ? "outside the trained range" : "" };
}

function categoryCell(column, choice) {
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
  const code = model.outputs.reduceRight((sum, literal) => 2n * sum + BigInt(read(literal)), 0n);
  return Number(model.signed ? BigInt.asIntN(model.outputs.length, code) : code);
}

function answer(code) {
  const { classes, scale, offset } = model.meaning;
  return classes ? classes[code] : String(Number((code * scale + offset).toPrecision(10)));
}

function update() {
  const cells = model.columns.map((column, place) => encode(column, boxes[place].value));
  cells.forEach((cell, place) => (document.getElementById("note" + place).textContent = cell.note));
  const invalid = cells.some((cell) => cell.invalid);
  document.getElementById("decision").textContent = invalid ? "(correct the marked value)" : answer(simulate(cells));
}

function fillIn(row) {
  row.forEach((cell, place) => {
    const choice = model.columns[place].categories?.indexOf(cell);
    boxes[place].value = cell === null ? "" : choice === -1 ? "other" : (choice ?? cell);
  });
  update();
}

boxes.forEach((box) => box.addEventListener("input", update));
document.getElementById("rows")?.addEventListener("change", (event) => {
  if (event.target.value !== "") fillIn(model.rows[event.target.value]);
});
window.addEventListener("pageshow", update);
update();
