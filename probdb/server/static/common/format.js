// Values as text.

/** @param {Cell | undefined} value */
export const inFull = (value) => String(value ?? "");

/** Four significant digits, and never fewer than two decimals.
 * @param {Cell | undefined} value */
export function inShort(value) {
  if (typeof value !== "number" || !Number.isFinite(value) || Number.isSafeInteger(value))
    return inFull(value);
  const size = Math.abs(value);
  if (size < 1e-3 || size >= 1e15) return value.toExponential(2);
  return size >= 10 ? value.toFixed(2) : value.toPrecision(4);
}

/** @type {(count: number, noun: string, plural?: string) => string} */
export const counted = (count, noun, plural = `${noun}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

/** @param {Point} point */
export const pointText = (point) => point.map((mm) => String(mm).replace("-", "−")).join(", ");
