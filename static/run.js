// A run's page: the search in its address, the list of runs beside it, and its keys.

const REFRESH_MS = 5000;
const [search, nearby] = ["search", "nearby-runs"].map((id) => document.getElementById(id));
const current = () => nearby.querySelector("[aria-current]");

search.addEventListener("htmx:beforeRequest", () => {
  const query = new URLSearchParams([...new FormData(search)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}#search` : location.pathname);
});

nearby.addEventListener("htmx:afterSwap", () => current()?.scrollIntoView({ block: "nearest" }), { once: true });
function refresh() {
  const isSeen = nearby.checkVisibility() && !document.hidden;
  if (isSeen && !nearby.matches(":focus-within, .offline *")) htmx.trigger(nearby, "stale");
}
setInterval(refresh, REFRESH_MS);
new MutationObserver(refresh).observe(document.getElementById("state"), { attributeFilter: ["data-status"] });

function merge() {
  const button = document.querySelector('[data-key="m"]:not(:disabled)');
  if (!button?.checkVisibility()) return;
  const asksItself = button.closest("[hx-confirm]");
  if (asksItself || confirm(`${button.innerText.replace(/\s+/g, " ").trim()}?`)) button.click();
}

// A run that is not in the list, as after its merge, counts as being above the first.
function move(steps) {
  const links = [...nearby.querySelectorAll("li > a")];
  links[links.indexOf(current()) + steps]?.click();
}

const KEYS = { j: () => move(1), k: () => move(-1), m: merge };

document.addEventListener("keydown", ({ key, target, repeat, ctrlKey, metaKey, altKey }) => {
  if (!(repeat || ctrlKey || metaKey || altKey || target.matches("input, textarea, select"))) KEYS[key]?.();
});
