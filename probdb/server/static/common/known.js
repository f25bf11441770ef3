// What the page knows of the database. It is filled before any view is drawn.

import { fetchJson } from "./api.js";

export const known = /** @type {Known} */ ({});

/** Follows the database to its latest commit, and says whether that is a new one. */
export async function learn() {
  const catalog = await fetchJson("catalog");
  if (catalog.version === known.catalog?.version) return false;
  const routes = ["functions", "published", "suggestions"];
  const [functions, published, { examples, names }] = await Promise.all(
    routes.map((each) => fetchJson(each)),
  );
  Object.assign(known, { catalog, functions, published, examples, names });
  return true;
}

/** @param {string} name */
export const rowsOfTable = (name) => known.catalog.tables.find((table) => table.name === name)?.rows ?? 0;
