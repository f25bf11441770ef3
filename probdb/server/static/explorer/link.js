// A view of the explorer as the fragment of an address.

/** @typedef {Upload & {role: string}} AleFile The role is foci, versus or annotations. */

/** At most one of `subject`, `image` and `files` is set. With none, the view is the first page.
 * @typedef {object} View
 * @property {Subject} [subject]
 * @property {Subject} [versus]
 * @property {Upload} [image]
 * @property {AleFile[]} [files]
 * @property {Record<string, string>} [settings] Such as `permutations`, or the id of an ALE's `report`. */

const KINDS = ["term", "topic", "concept", "region", "network", "at"];
const ROLES = ["foci", "versus", "annotations"];
const SETTINGS = ["permutations", "space", "sheet", "columns", "fwhm", "by", "covariate", "report"];

/** @type {(subject: Subject | undefined, prefix: string) => string[][]} */
const fieldsOf = (subject, prefix) =>
  subject
    ? [
        [prefix + subject.kind, subject.name],
        [`${prefix}source`, subject.source ?? ""],
      ]
    : [];

/** @param {View} view */
export function linkTo({ subject, versus, image, files = [], settings = {} }) {
  const fields = [
    ...fieldsOf(subject, ""),
    ...fieldsOf(versus, "vs."),
    ["image", image ? `${image.id}.${image.name}` : ""],
    ...files.map(({ role, id, name }) => [role, `${id}.${name}`]),
    ...Object.entries(settings),
  ];
  return `#${new URLSearchParams(fields.filter(([, value]) => value))}`.replaceAll("%2C", ",");
}

/** @param {string} fragment
 * @returns {View} */
export function viewIn(fragment) {
  const fields = new URLSearchParams(fragment.slice(1));
  const subject = (/** @type {string} */ prefix) => {
    const kind = KINDS.find((each) => fields.has(prefix + each));
    const source = fields.get(`${prefix}source`) ?? undefined;
    return kind ? { kind, name: fields.get(prefix + kind) ?? "", source } : undefined;
  };
  const upload = (/** @type {string} */ text) => ({
    id: text.split(".")[0],
    name: text.replace(/^[^.]*\./, ""),
  });
  const files = [...fields].flatMap(([role, text]) =>
    ROLES.includes(role) ? { role, ...upload(text) } : [],
  );
  return {
    subject: subject(""),
    versus: subject("vs."),
    image: fields.getAll("image").map(upload)[0],
    files: files.length ? files : undefined,
    settings: Object.fromEntries([...fields].filter(([name]) => SETTINGS.includes(name))),
  };
}

/** @param {View} view */
export function go(view) {
  if (location.hash === linkTo(view))
    dispatchEvent(new PopStateEvent("popstate")); // as after Stop
  else location.hash = linkTo(view);
}
