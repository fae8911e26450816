"use strict";
// Search, sorting and tips. Everything else on the page is there without a script.
const byId = (id) => document.getElementById(id);
const [tools, search, filter, order, tip] = ["toolbar", "search", "filter", "order", "tip"].map(byId);
const cards = tools ? [...byId("cards").children] : [];

function narrow() {
  const wanted = search.value.trim().toLowerCase();
  let count = 0;
  for (const card of cards) {
    const tagged = !filter.value || card.dataset.tags.split(" ").includes(filter.value);
    const fits = tagged && card.dataset.name.toLowerCase().includes(wanted);
    if (card.hidden === fits) card.hidden = !fits;
    count += fits;
  }
  byId("count").textContent = `${count.toLocaleString("en")} of ${cards.length.toLocaleString("en")}`;
}

function sort() {
  const key = order.value;
  const names = new Intl.Collator(undefined, { numeric: true });
  const before = key === "name" ? names.compare : (a, b) => (key ? b - a : 0);
  const keyed = cards.map((card) => [card.dataset[key], card]).sort((a, b) => before(a[0], b[0]));
  byId("cards").replaceChildren(...keyed.map((pair) => pair[1]));
}

if (tools) {
  tools.hidden = false;
  search.addEventListener("input", narrow);
  filter.addEventListener("change", narrow);
  order.addEventListener("change", sort);
  narrow();
}

// In a notebook's frame, a plain link to an id would load the notebook's own address.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  event.preventDefault();
  const place = byId(link.getAttribute("href").slice(1));
  if (place.hidden) {
    search.value = filter.value = "";
    narrow();
  }
  place.tabIndex = -1;
  place.focus({ preventScroll: true });
  place.scrollIntoView();
});

let pointed = 0;

function say(text, x, y) {
  tip.textContent = text;
  tip.hidden = false;
  const room = document.documentElement.clientWidth - tip.offsetWidth - 4;
  tip.style.left = `${Math.max(4, Math.min(x - tip.offsetWidth / 2, room))}px`;
  tip.style.top = `${Math.max(4, y - tip.offsetHeight - 6)}px`;
}

function pointAt(chart, choose) {
  const tips = chart.dataset.tips.split("\n");
  const box = chart.getBoundingClientRect();
  pointed = Math.max(0, Math.min(choose(box, tips.length), tips.length - 1));
  say(tips[pointed], box.left + (box.width * (pointed + 0.5)) / tips.length, box.top);
}

function onPointer(event) {
  const chart = event.target.closest("[data-tips]");
  const cell = event.target.closest(".heat td[class]");
  if (chart) {
    pointAt(chart, (box, count) => Math.floor((count * (event.clientX - box.left)) / box.width));
  } else if (cell) {
    const heads = [cell.parentElement.cells[0], cell.closest("table").rows[0].cells[cell.cellIndex]];
    const names = heads.map((head) => head.textContent).join(" · ");
    say(`${names}: ${cell.textContent}`, event.clientX, cell.getBoundingClientRect().top);
  } else {
    tip.hidden = true;
  }
}

document.addEventListener("pointermove", onPointer);
document.addEventListener("pointerdown", onPointer);
for (const name of ["scroll", "focusout"]) {
  document.addEventListener(name, () => (tip.hidden = true), true);
}
document.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && event.target.dataset.tips) {
    event.preventDefault();
    pointAt(event.target, () => (tip.hidden ? 0 : pointed + step));
  } else if (event.key === "Escape") {
    tip.hidden = true;
  } else if (event.key === "/" && search && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});
