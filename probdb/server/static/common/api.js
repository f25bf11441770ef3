// Requests to the server, and the token that they carry.

import { byId } from "./dom.js";

const TOKEN_KEY = `probdb token ${location.pathname}`;

/** @type {(fields: Problem) => Error & Problem} */
export const fault = (fields) => Object.assign(new Error(fields.message), fields);

export const token = () => localStorage.getItem(TOKEN_KEY) ?? "";

/** Moves the token out of the address, so that neither the history nor a shared link has it. */
export function takeToken() {
  const given = new URLSearchParams(location.search).get("token");
  if (given) keepToken(given);
  history.replaceState(history.state, "", location.pathname + location.hash);
}

/** @param {string} text */
const keepToken = (text) => localStorage.setItem(TOKEN_KEY, text.replace(/[^!-~]/g, ""));

/** @type {Promise<void> | null} */
let signingIn = null;

function signIn() {
  signingIn ??= new Promise((resolve) => {
    const dialog = /** @type {HTMLDialogElement} */ (byId("sign-in"));
    const field = /** @type {HTMLInputElement} */ (byId("token"));
    byId("wrong-token").hidden = !token();
    dialog.onclose = () => {
      const typed = field.value.trim();
      keepToken((URL.canParse(typed) && new URL(typed).searchParams.get("token")) || typed);
      field.value = "";
      signingIn = null;
      resolve();
    };
    dialog.showModal();
  });
  return signingIn;
}

/** A GET, or with a body a POST. Throws a fault unless it succeeds.
 * @param {string} route
 * @param {object | null} [body] A file is sent as it is, and anything else as JSON.
 * @param {Job} [job]
 * @returns {Promise<Response>} */
export async function request(route, body, job) {
  const shown = token();
  const isFile = body instanceof Blob;
  const headers = {
    Authorization: `Bearer ${shown}`,
    ...(body && { "Content-Type": isFile ? "application/octet-stream" : "application/json" }),
    ...(job && { "Probdb-Job": job.name }),
  };
  const sent = body && { method: "POST", body: isFile ? body : JSON.stringify(body) };
  const response = await fetch(`api/${route}`, { headers, signal: job?.signal, ...sent }).catch((error) => {
    const silence = { message: "the server does not answer", hint: "Is probdb serve still running?" };
    throw job?.signal.aborted ? error : fault(silence);
  });
  if (response.ok) return response;
  if (response.status === 401) {
    if (token() === shown) await signIn();
    return request(route, body, job);
  }
  const unexplained = { error: { message: `the server answered with status ${response.status}` } };
  const { error, warnings } = await response.json().catch(() => unexplained);
  throw fault({ ...error, warnings });
}

/** @param {Parameters<typeof request>} given */
export const fetchJson = async (...given) => (await request(...given)).json();
