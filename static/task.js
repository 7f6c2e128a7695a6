// Templates and the model's draft fill in the task form. Neither replaces what the user typed.

const text = document.getElementById("id_text");
const done = document.getElementById("id_done");
let applied = { opening: "", done: "" };
const kind = document.getElementById("id_kind");
const announce = (field) => field.dispatchEvent(new Event("input", { bubbles: true })); // so that it is kept as if typed

function addItems(items) {
  const lines = done.value.split("\n");
  done.value = [done.value.trim(), ...items.split("\n").filter((item) => !lines.includes(item))].join("\n").trim();
  done.closest("details").open = true;
  announce(done);
}

document.addEventListener("click", ({ target }) => {
  const starter = target.closest("[data-opening]")?.dataset;
  if (!starter) return;
  const own = text.value.startsWith(applied.opening) ? text.value.slice(applied.opening.length).trimStart() : text.value;
  text.value = [starter.opening, own].join(own && !starter.opening.endsWith(" ") ? " " : "");
  done.value = done.value.replace(applied.done, "");
  addItems(starter.done);
  kind.value = starter.kind;
  [text, kind].forEach(announce);
  applied = starter;
  text.focus();
});

document.addEventListener("htmx:load", ({ target }) => target.dataset.drafted && addItems(target.dataset.drafted));
