// Shows the explorer or the workbench, as the address says, and follows the database's commits.

import { takeToken } from "./common/api.js";
import { byId, fill } from "./common/dom.js";
import { counted } from "./common/format.js";
import { known, learn, rowsOfTable } from "./common/known.js";
import { asProblem, errorMessage } from "./common/messages.js";
import { questionIn } from "./workbench/link.js";

/** @typedef {{show(): void, leave(): void, refresh(): void}} Page */

/** @type {Record<string, () => Promise<Page>>} */
const LOADERS = {
  explorer: () => import("./explorer/explorer.js"),
  workbench: () => import("./workbench/workbench.js"),
};
/** @type {Record<string, Page>} */
const pages = {};

const pageOfAddress = () =>
  location.hash === "#workbench" || questionIn(location.hash) ? "workbench" : "explorer";

async function route() {
  const name = pageOfAddress();
  pages[name] ??= await LOADERS[name]();
  if (name !== pageOfAddress()) return;
  for (const each of Object.keys(LOADERS)) {
    byId(each).hidden = each !== name;
    byId(`to-${each}`).ariaCurrent = each === name ? "page" : null;
    if (each !== name) pages[each]?.leave();
  }
  document.title = `${known.catalog.name} · probdb`;
  pages[name].show();
}

async function followCommits() {
  if (!(await learn())) return;
  const sizes = [counted(rowsOfTable("studies"), "study", "studies"), counted(rowsOfTable("peaks"), "peak")];
  byId("database").textContent = [known.catalog.name, ...sizes].join(" · ");
  for (const page of Object.values(pages)) page.refresh();
}

/** @param {() => Promise<void>} work */
const reporting = (work) => () =>
  work().then(
    () => fill(byId("trouble")),
    (error) => fill(byId("trouble"), errorMessage(asProblem(error))),
  );

takeToken();
await reporting(async () => {
  await followCommits();
  addEventListener("popstate", reporting(route));
  addEventListener("focus", reporting(followCommits));
  await route();
})();
