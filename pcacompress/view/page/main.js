// Starts the page: lists the archives, and connects the grid, its controls and the viewer.

import { Grid, makeTile, updateTile } from "./grid.js";
import { arranged, byName } from "./order.js";
import { askJson } from "./requests.js";
import { byId, counted, sentence } from "./text.js";
import { Thumbnails } from "./thumbnails.js";
import { Viewer } from "./viewer.js";

const FACTS_AT_ONCE = 100; // how many archives one request asks about

let archives = [];
const grid = new Grid(byId("grid"));
const thumbnails = new Thumbnails(updateTile);
const viewer = new Viewer((archive) => history.replaceState(archive.key, ""));

function arrange() {
  const [filter, order] = [byId("filter").value, byId("order").value];
  const groups = arranged(archives, { filter, order, grouped: byId("grouped").checked });
  grid.show(groups, archives.length ? "Nothing matches." : "There are no archives here.");
  const count = grid.shown.length;
  const some = count < archives.length ? `${count.toLocaleString()} of ` : "";
  byId("count").textContent = some + counted(archives.length, "picture");
}

// An open picture has its own entry in the history, so that Back returns to the grid.
function open(archive) {
  if (!history.state) history.pushState(archive.key, "");
  thumbnails.pause(true);
  viewer.open(archive, grid.shown);
}

function followHistory() {
  const archive = grid.shown.find(({ key }) => key === history.state);
  if (archive) return open(archive);
  history.replaceState(null, "");
  byId("viewer").close();
}

function closed() {
  if (history.state) history.back();
  thumbnails.pause(false);
  grid.focus(viewer.archive.tile);
}

function showNotice(lines) {
  byId("notice").textContent = lines.map(sentence).join("\n");
  byId("notice").hidden = !lines.length;
}

// Dates and keywords are fetched after the tiles appear, since the server must open each archive.
async function readFacts(isFolder) {
  const all = archives;
  for (let done = 0; done < all.length; done += FACTS_AT_ONCE) {
    Object.assign(byId("reading"), { max: all.length, value: done, hidden: !done });
    const batch = all.slice(done, done + FACTS_AT_ONCE);
    const facts = await askJson("facts", { keys: batch.map(({ key }) => key).join() });
    for (const archive of batch) {
      archive.facts = facts[archive.key];
      updateTile(archive);
    }
    if (isFolder) archives = archives.filter((archive) => !archive.facts?.fault?.isForeign);
    arrange();
  }
  byId("reading").hidden = true;
  byId("grid").setAttribute("aria-busy", "false");
}

async function start() {
  const listing = await askJson("list");
  document.title = byId("title").textContent = listing.title;
  showNotice(listing.problems);
  archives = listing.archives.sort(byName);
  for (const archive of archives) {
    archive.tile = makeTile(archive, open);
    thumbnails.watch(archive);
  }
  arrange();
  followHistory();
  if (!listing.isFolder && archives.length) open(archives[0]);
  await readFacts(listing.isFolder);
}

for (const id of ["filter", "order", "grouped"]) {
  byId(id).addEventListener("input", () => {
    arrange();
    scrollTo(0, 0);
  });
}
byId("filter").addEventListener("keydown", (event) => {
  if (event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
  event.preventDefault();
  grid.focus();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("filter") || byId("viewer").open) return;
  event.preventDefault();
  byId("filter").focus();
});
byId("viewer").addEventListener("close", closed);
addEventListener("popstate", followHistory);
history.scrollRestoration = "manual";
start().catch((fault) => showNotice([fault.message]));
