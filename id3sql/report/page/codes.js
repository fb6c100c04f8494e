// From typed text to a column's code, as id3sql.tree.values and Feature do it in Python.
// Each reader returns something that compares exactly with the others of its kind, null for
// NULL, or undefined for text that it cannot read.

const NULL_CODE = 0;
const NUMBER = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i;
const MOMENT =
  /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?:(:\d\d)(?:\.\d+)?)?(Z|[+-]\d\d(?::?\d\d)?)?)?$/;
const DAY = 86_400_000;
const MOST_DIGITS = 200_000; // more than any database's decimals have

function readFloat(text) {
  if (/^[+-]?inf(inity)?$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  return NUMBER.test(text) ? Number(text) : undefined;
}

/** The number times 10^scale, rounded down to a BigInt, and whether that lost nothing. */
function scaled(text, scale) {
  const parts = NUMBER.exec(text);
  if (!parts) return { floor: readFloat(text), isExact: false };
  const [, sign, whole, fraction = "", exponent = "0"] = parts;
  const digits = BigInt(sign + whole + fraction);
  const shift = digits ? Number(exponent) - fraction.length + scale : 0;
  if (shift > MOST_DIGITS) return { floor: Number(text), isExact: false };
  if (shift >= 0) return { floor: digits * 10n ** BigInt(shift), isExact: true };
  const divisor = 10n ** BigInt(Math.min(-shift, text.length));
  const rest = digits % divisor;
  return { floor: digits / divisor - (rest < 0n ? 1n : 0n), isExact: rest === 0n };
}

function readInteger(text) {
  const { floor, isExact } = scaled(text, 0);
  return isExact ? floor : readFloat(text);
}

/** Milliseconds since 1970 in UTC, in whole seconds. */
function readMoment(text) {
  if (text.startsWith("0000") || text.slice(0, 10).includes("-00")) return null;
  const parts = MOMENT.exec(text);
  if (!parts) return undefined;
  const [, day, time = "00:00", seconds = ":00", zone = "Z"] = parts;
  const local = `${day}T${time}${seconds}`;
  // Date.parse turns 30 February into a day in March.
  if (!new Date(`${local}Z`).toJSON()?.startsWith(local)) return undefined;
  const minutes = zone.length > 3 ? zone.slice(-2) : "00";
  const moment = Date.parse(local + (zone === "Z" ? zone : `${zone.slice(0, 3)}:${minutes}`));
  return Number.isNaN(moment) ? undefined : moment;
}

const READERS = {
  boolean: (text) => readInteger(text.replace(/^true$/i, "1").replace(/^false$/i, "0")),
  integer: readInteger,
  decimal: (text, column) => scaled(text, column.scale).floor,
  float: readFloat,
  float32(text) {
    const number = readFloat(text);
    return number && Math.fround(number);
  },
  datetime: readMoment,
  date(text) {
    const moment = readMoment(text);
    return moment && Math.floor(moment / DAY) * DAY;
  },
};

const PARTS = {
  weekday: (moment) => moment.getUTCDay() || 7,
  month: (moment) => moment.getUTCMonth() + 1,
  hour: (moment) => moment.getUTCHours() + 1,
};

/** The code of a weekday, month or hour; undefined if the text is no date. */
function partCode(column, typed) {
  const text = typed.trim();
  const moment = data.missingMarks.includes(text.toLowerCase()) ? null : readMoment(text);
  if (moment === null) return NULL_CODE;
  return moment === undefined ? moment : PARTS[column.part](new Date(moment));
}

/** The code of the bin that the text falls in; undefined if it is no value of the column. */
function binCode(column, typed) {
  const text = typed.trim();
  const read = (each) => READERS[column.kind](each, column);
  const value = data.missingMarks.includes(text.toLowerCase()) ? null : read(text);
  if (value === null) return NULL_CODE;
  return value === undefined ? value : 1 + column.edges.filter((edge) => read(edge) <= value).length;
}

/** Whether the branch that leads to a node takes this code. */
const takes = (node, code) => node.codes.some(([first, last]) => first <= code && code <= last);

/** The node at which a row stops: a leaf, or a Key with no code or no branch for it. */
function locate(codes, root = nodes[0]) {
  for (let node = root; ; ) {
    const code = codes[node.column];
    const next = node.children.find((child) => takes(child, code));
    if (!next) return node;
    node = next;
  }
}
