// Users' names reach this script only through the DOM, and go back only as textContent.
const byId = (id) => document.getElementById(id);
const [search, sort, missed, list] = ["search", "sort", "missed", "list"].map(byId);
const cards = list ? [...list.children] : [];
const texts = new Map(cards.map((card) => {
  const parts = [...card.querySelectorAll("h3, .sentence, .folded")];
  return [card, parts.map((part) => part.textContent).join(" ").toLowerCase()];
}));

function show(isWanted, emptyText) {
  for (const card of cards) card.hidden = !isWanted(card);
  const count = cards.filter((card) => !card.hidden).length;
  byId("count").textContent = count ? `${count} of ${cards.length} shown` : emptyText;
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  const isWanted = (card) =>
    words.every((word) => texts.get(card).includes(word)) &&
    (!missed.checked || "missed" in card.dataset);
  show(isWanted, "No finding on this page matches.");
}

function order() {
  const key = sort.value;
  const name = (card) => `${card.dataset.x} ${card.dataset.y}`;
  const compare = key === "name"
    ? (a, b) => name(a).localeCompare(name(b), "en", { numeric: true })
    : (a, b) => a.dataset[key] - b.dataset[key];
  list.append(...[...cards].sort(compare));
}

if (list) {
  search.addEventListener("input", filter);
  missed.addEventListener("change", filter);
  sort.addEventListener("change", order);
  order();
  filter();
}

const names = [...document.querySelectorAll("#map [data-name]")].map((tick) => tick.dataset.name);
const pairOf = (cell) => ["y", "x"].map((axis) => names[cell.getAttribute(axis)]);

byId("cells")?.addEventListener("pointerover", ({ target }) => {
  const { effect } = target.dataset;
  const other = target.matches(".doubtful") ? "in doubt, as the rows may not be independent" : "not tested";
  const words = effect ? `effect size ${effect}` : other;
  if (target.tagName === "rect") byId("pointed").textContent = `${pairOf(target).join(" and ")}: ${words}`;
});

byId("cells")?.addEventListener("click", ({ target }) => {
  if (!target.dataset.effect || !list) return;
  const pair = pairOf(target);
  const isPair = (card) => pair.includes(card.dataset.x) && pair.includes(card.dataset.y);
  if (!cards.some(isPair)) {
    byId("pointed").textContent = `${pair.join(" and ")}: effect size ${target.dataset.effect}. The page has no room for this finding.`;
    return;
  }
  search.value = pair.join(" ");
  missed.checked = false;
  show(isPair, "");
  byId("findings").scrollIntoView();
});

// In a notebook's frame, following such a link would load the notebook's own address.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.querySelector(link.getAttribute("href")).scrollIntoView();
  });
}
