// Comments on a diff's lines. The list of drafts is the server's, and the notes under the lines are copies of it.

const review = document.getElementById("review");
const ROW = ".code > div:has(> button)";

function place(row) {
  const removed = Number(row.classList.contains("removed"));
  return { file: row.parentElement.dataset.file, line: row.firstElementChild.textContent, removed };
}

function drafts() {
  const rows = review.querySelectorAll(`#drafts [data-commit="${review.dataset.commit}"]`);
  return new Map([...rows].map((row) => [row.dataset.at, row.querySelector("p").textContent]));
}

const draftOf = (row, all) => all.get(Object.values(place(row)).join(":"));

function showNotes() {
  review.querySelectorAll(".remarked").forEach((note) => note.remove());
  const all = drafts();
  for (const row of all.size ? review.querySelectorAll(ROW) : []) {
    const textContent = draftOf(row, all);
    if (textContent) row.append(Object.assign(document.createElement("p"), { className: "remarked", textContent }));
  }
}

function openForm(row) {
  if (!row.querySelector("form")) {
    const form = document.getElementById("comment-form").content.firstElementChild.cloneNode(true);
    form.setAttribute("hx-vals", JSON.stringify({ ...place(row), commit: review.dataset.commit }));
    form.elements.text.value = draftOf(row, drafts()) ?? "";
    row.append(form);
    htmx.process(form);
  }
  row.querySelector("textarea").focus();
}

function closeForm(form) {
  form.closest(ROW).firstElementChild.focus({ preventScroll: true });
  form.remove();
}

review.addEventListener("click", ({ target }) => {
  const row = target.closest(ROW);
  const selecting = !getSelection().isCollapsed && !target.closest("button");
  if (row && !selecting && !target.closest("form")) openForm(row);
});
review.addEventListener("reset", ({ target }) => closeForm(target));
review.addEventListener("htmx:afterRequest", ({ target, detail }) => {
  if (target.matches(".comment") && detail.xhr.status === 200) closeForm(target);
});
review.addEventListener("htmx:load", showNotes);
showNotes();
