// Whatever comes from the index enters the page as a text node, and never as markup.

const PAGE_SIZE = 10;
const DEEPEST_HIT = 100_000; // the API's limit on k plus the offset
const FACET_SIZE = 8;
const FACETS_LISTED = 32; // the most that one search can count
const FACETS_OPEN = matchMedia("(max-width: 46rem)").matches ? 0 : 3;
const SNIPPET_LENGTH = 260;
const METADATA_SHOWN = 4;
const METADATA_LENGTH = 60;

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
// A field of the metadata can be called "id" or "$or", which mean something else without this.
const pathOf = (field) => `metadata.${field}`;

let index = null; // its topology, and the fields that can be facets
let openFacets = null;
let chosen = new Map(); // a value for each of some fields
let shown = { query: "", offset: 0, generation: null };
let underWay = new AbortController();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A number keeps its digits, as a double cannot hold every integer that metadata can.
function keepingDigits(_, value, context) {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded && context && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
}

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

async function call(route, body, signal) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  if (body) headers["Content-Type"] = "application/json";
  const request = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), signal };
  const response = await fetch(`v1/${route}`, request);
  if (!response.headers.get("Content-Type")?.includes("json")) {
    throw new Error(`the server answered with status ${response.status}`);
  }
  const answer = JSON.parse(await response.text(), keepingDigits);
  if (!response.ok) throw Object.assign(new Error(answer.error.message), answer.error);
  return { answer, timing: response.headers.get("Server-Timing") };
}

async function describeIndex(signal) {
  const replies = await Promise.all(["topology", "schema"].map((r) => call(r, undefined, signal)));
  const [topology, schema] = replies.map((reply) => reply.answer);
  const isIndexed = (path) =>
    !schema.unindexed_fields.some((other) => path === other || path.startsWith(`${other}.`));
  const hasValues = (types) => types.some((type) => /string|number|boolean|date/.test(type));
  const fields = Object.entries(schema.metadata_fields)
    .filter(([path, types]) => isIndexed(path) && hasValues(types))
    .map(([path]) => path)
    .slice(0, FACETS_LISTED);
  openFacets ??= new Set(fields.slice(0, FACETS_OPEN));
  index = { ...topology, fields };
}

function queryFrom(typed) {
  if (index.kind === "text" || !typed.startsWith("{")) return { syntax: typed };
  return { vector: JSON.parse(typed) };
}

function searchFor({ query, offset, generation }) {
  const stored = { fields: ["title", "metadata"], highlight: true, snippet_length: SNIPPET_LENGTH };
  const conditions = [...chosen].map(([field, value]) => [pathOf(field), { $eq: value }]);
  return {
    query: queryFrom(query),
    k: PAGE_SIZE,
    offset,
    generation,
    count: true,
    facets: index.fields.filter((field) => openFacets.has(field)).map(pathOf),
    facet_size: FACET_SIZE,
    filter: chosen.size ? Object.fromEntries(conditions) : null,
    ...(index.stores_fields && stored),
  };
}

// Later pages name the first one's generation, so that a commit cannot move hits between them.
async function show(query, offset = 0, generation = null, notice = "") {
  underWay.abort();
  const { signal } = (underWay = new AbortController());
  byId("answer").ariaBusy = "true";
  document.title = query ? `${query} - ASC` : "ASC";
  try {
    if (!index || !query) await describeIndex(signal);
    shown = { query, offset, generation };
    if (query) {
      const { answer, timing } = await call("search", searchFor(shown), signal);
      if (generation === null && answer.generation !== index.generation) await describeIndex(signal);
      shown.generation = answer.generation;
      showAnswer(answer, timing, notice);
    } else {
      showWelcome();
    }
    showOnly(query ? "answer" : "welcome");
  } catch (error) {
    if (signal.aborted) return;
    if (error.code === "generation_not_found" && generation !== null) {
      return show(query, 0, null, "The index has changed, so this is the first page again");
    }
    showError(error);
  }
  byId("answer").ariaBusy = "false";
}

function showOnly(part) {
  for (const id of ["welcome", "answer", "error"]) byId(id).hidden = id !== part;
}

function showError(error) {
  const isUnreachable = error instanceof TypeError;
  const message = isUnreachable ? "the gateway cannot be reached" : error.message;
  byId("error").textContent = `${message[0].toUpperCase()}${message.slice(1)}.`;
  showOnly("error");
  // A facet or a chosen value may be what was refused, and neither can be undone from here.
  if (/^\$\.(facets|filter)/.test(error.where)) [openFacets, chosen] = [new Set(), new Map()];
  if (error.code === "unauthenticated") askForToken(true);
}

function askForToken(isAsking) {
  byId("sign-in").hidden = !isAsking;
  byId("show-token").ariaExpanded = String(isAsking);
  byId(isAsking ? "token" : "query").focus();
}

function showWelcome() {
  const fields = index.search_fields.map((field) => field.name).join(", ");
  const needsVector = index.kind === "vector" && !index.query_model;
  byId("size").textContent = counted(index.documents, "document");
  byId("about").textContent =
    `${counted(index.shards, "shard")}, generation ${index.generation}. Searches ${fields}.` +
    (needsVector ? ' Type weights by term, such as {"rate": 2.1, "hedge": 0.4}.' : "");
  byId("syntax").hidden = index.kind === "vector";
}

function showAnswer(answer, timing, notice) {
  const milliseconds = /dur=([\d.]+)/.exec(timing)?.[1];
  const skipped = Math.max(0, 1 - answer.stats.documents_scored / (index.documents || 1));
  // Rounding up would claim 100% of a search that scored something.
  const percent = Math.floor(skipped * 10_000) / 100;
  const lost = answer.missing_shards.length && `Without shard ${answer.missing_shards.join(", ")}`;
  const parts = [
    element("strong", {}, counted(answer.count, "match", "matches")),
    milliseconds && element("span", { title: "In the gateway" }, `${milliseconds} ms`),
    element("span", {}, `Skipped ${percent}% of ${counted(index.documents, "document")}`),
    answer.exact && element("span", { title: "An exhaustive scan gives the same list" }, "Exact"),
    ...[lost, notice].map((text) => text && element("span", { className: "warning" }, text)),
  ];
  byId("summary").replaceChildren(...parts.filter(Boolean));
  byId("hits").replaceChildren(...answer.hits.map(hitElement));
  byId("chosen").replaceChildren(...[...chosen].map(chosenElement));
  showFacets(answer.facets ?? {});
  const pages = Math.ceil(Math.min(answer.count, DEEPEST_HIT) / PAGE_SIZE);
  const page = shown.offset / PAGE_SIZE + 1;
  byId("pages").hidden = pages < 2;
  byId("page").textContent = `Page ${number(page)} of ${number(pages)}`;
  byId("previous").disabled = page === 1;
  byId("next").disabled = page >= pages;
}

// The offsets count code points, where a JavaScript string's count UTF-16 units.
function marked(text, matches = []) {
  const points = Array.from(text);
  const piece = (start, end) => points.slice(start, end).join("");
  const nodes = [];
  let done = 0;
  for (const [start, end] of matches) {
    nodes.push(piece(done, start), element("mark", {}, piece(start, end)));
    done = end;
  }
  return [...nodes, piece(done)];
}

function hitElement({ id, score, title, snippet, metadata }) {
  const heading = title ? marked(title, snippet?.title_matches) : [id];
  const item = element("li", {}, element("h2", { dir: "auto" }, ...heading));
  if (snippet?.text && snippet.field !== "title") {
    const [before, after] = [snippet.cut_before ? "… " : "", snippet.cut_after ? " …" : ""];
    item.append(element("p", { dir: "auto" }, before, ...marked(snippet.text, snippet.matches), after));
  }
  const fields = Object.entries(metadata ?? {})
    .map(([field, value]) => `${field}: ${asText(value)}`)
    .filter((text) => text.length <= METADATA_LENGTH)
    .slice(0, METADATA_SHOWN);
  const facts = [`score ${Number(score.toPrecision(4))}`, ...(title ? [`id: ${id}`] : []), ...fields];
  item.append(element("small", {}, ...facts.map((fact) => element("span", {}, fact))));
  return item;
}

function choose(field, value) {
  if (value === undefined) chosen.delete(field);
  else chosen.set(field, value);
  show(shown.query);
}

function chosenElement([field, value]) {
  const properties = { title: "Remove this filter", onclick: () => choose(field) };
  return element("button", properties, `${field}: ${asText(value)}`);
}

function showFacets(facets) {
  // The elements are replaced, so a keyboard's place among them has to be carried over.
  const focused = byId("facets").contains(document.activeElement) && document.activeElement.id;
  const made = index.fields.map((field) => facetElement(field, facets[pathOf(field)] ?? []));
  byId("facets").replaceChildren(...made);
  if (focused) byId(focused)?.focus();
}

// Only the facets that are open are counted.
function facetElement(field, values) {
  const toggle = (event) => {
    event.preventDefault();
    if (!openFacets.delete(field)) openFacets.add(field);
    show(shown.query, shown.offset, shown.generation);
  };
  const buttons = values.map(({ value, count }) => {
    const isChosen = JSON.stringify(chosen.get(field)) === JSON.stringify(value);
    const properties = {
      id: `value ${field} ${JSON.stringify(value)}`,
      title: asText(value),
      ariaPressed: String(isChosen),
      onclick: () => choose(field, isChosen ? undefined : value),
    };
    const label = element("span", {}, asText(value));
    return element("button", properties, label, element("small", {}, number(count)));
  });
  const summary = element("summary", { id: `facet ${field}`, onclick: toggle }, field);
  return element("details", { open: openFacets.has(field) }, summary, ...buttons);
}

async function turnPage(step) {
  await show(shown.query, shown.offset + step * PAGE_SIZE, shown.generation);
  scrollTo(0, 0);
}

// The query is kept in the fragment, which no server or proxy gets to log.
function followAddress() {
  const query = new URLSearchParams(location.hash.slice(1)).get("q") ?? "";
  byId("query").value = query;
  show(query);
}

byId("search").onsubmit = (event) => {
  event.preventDefault();
  const query = byId("query").value.trim();
  if (query !== shown.query) history.pushState(null, "", `#${new URLSearchParams({ q: query })}`);
  show(query);
};
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  byId("token").value = "";
  askForToken(false);
  show(byId("query").value.trim());
};
byId("show-token").onclick = () => askForToken(byId("sign-in").hidden);
byId("previous").onclick = () => turnPage(-1);
byId("next").onclick = () => turnPage(1);
onpopstate = followAddress;
followAddress();
