// Makes forms safe to send twice, and ties each to what the page showed when the user began it.
// The server's half is runs/views/idempotency.py.

const begun = new WeakMap(); // for each form with typed text, its hidden fields as they were at the first keystroke
const inFlight = new WeakMap(); // for each element, its request
let unanswered = []; // requests that may or may not have arrived

const hiddenFields = (form) => [...(form?.elements ?? [])].filter(({ type }) => type === "hidden");
const hiddenValues = (form) => Object.fromEntries(hiddenFields(form).map(({ name, value }) => [name, value]));
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-"); // randomUUID needs HTTPS

// Live updates change hidden fields, such as the question that a reply answers, under the user's hands.
document.addEventListener("input", ({ target: { form, value } }) => {
  if (!form) return;
  if (!value) begun.delete(form);
  else if (!begun.has(form)) begun.set(form, hiddenValues(form));
});

document.addEventListener("restored", ({ target, detail }) => begun.set(target, { ...hiddenValues(target), ...detail })); // by typing.js

// The same words to the same address, after a request that got no response, are that request again.
document.addEventListener("htmx:configRequest", ({ detail: { elt, verb, path, formData, headers } }) => {
  if (verb !== "post") return;
  const form = elt instanceof HTMLFormElement ? elt : null;
  const shown = hiddenValues(form);
  const words = JSON.stringify([path, [...formData].filter(([name]) => !(name in shown))]);
  const earlier = unanswered.find((one) => one.words === words && (one.elt === elt || !one.elt.isConnected));
  const request = earlier ?? { elt, words, key: newKey(), hidden: begun.get(form) ?? shown };
  for (const name in shown) formData.delete(name);
  for (const name in request.hidden) formData.set(name, request.hidden[name]);
  headers["Idempotency-Key"] = request.key;
  inFlight.set(elt, request);
});

// This listens on the request itself, since an update may have taken its element out of the page.
document.addEventListener("htmx:beforeSend", ({ detail: { elt, xhr } }) => {
  const request = inFlight.get(elt);
  if (!request) return;
  if (!unanswered.includes(request)) unanswered.push(request);
  xhr.addEventListener("load", () => {
    if (xhr.status >= 500 || xhr.status === 409) return; // a proxy lost the response, or the outcome is not known
    unanswered = unanswered.filter((one) => one !== request);
    begun.delete(elt);
    if (xhr.getResponseHeader("Idempotent-Replayed")) say("That had already arrived, so it was not sent again.");
  });
});

const say = (text) => document.dispatchEvent(new CustomEvent("toast", { detail: { text } }));

// An answer that is half written when its question goes away moves to the reply box, still tied to that question.
document.addEventListener("updating", () => {
  const typed = [...document.querySelectorAll(".part textarea")].filter(({ value }) => value).map((box) => [box, box.form]);
  queueMicrotask(() => {
    for (const [box, form] of typed.filter(([box]) => !box.isConnected)) {
      if (!form.matches(".htmx-request")) keep(box, form);
      else form.addEventListener("htmx:afterRequest", ({ detail }) => detail.xhr.status === 204 || keep(box, form));
    }
  });
});

function keep({ value, name, id }, form) {
  const reply = document.getElementById("reply");
  reply.elements.text.value = [reply.elements.text.value, value].filter(Boolean).join("\n\n");
  reply.elements.text.dispatchEvent(new Event("input", { bubbles: true }));
  document.dispatchEvent(new CustomEvent("moved", { detail: { form, name, id } }));
  if (begun.has(form)) begun.set(reply, begun.get(form));
  say("That question is closed. Your text is in the reply box.");
}

// A plain form keeps its key until a response has led on from it, even if going back loads its page anew.
const SENT = "sent-form-key";
if (performance.getEntriesByType("navigation")[0]?.redirectCount) sessionStorage.removeItem(SENT);

document.addEventListener("submit", (event) => {
  if (event.defaultPrevented) return; // htmx has it
  const form = event.target;
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
  if (!form.elements.csrfmiddlewaretoken) return;
  const value = sessionStorage.getItem(SENT) ?? form.elements.csrfmiddlewaretoken.value;
  sessionStorage.setItem(SENT, value);
  form.elements.idempotency_key?.remove();
  form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "idempotency_key", value }));
});
addEventListener("pageshow", () => document.querySelectorAll("form").forEach((form) => (form.ariaBusy = null)));

// In a field of one line, Enter is the browser's, with or without Ctrl.
document.addEventListener("keydown", ({ key, metaKey, ctrlKey, target }) => {
  if (key === "Enter" && (metaKey || ctrlKey) && target.matches("textarea")) target.form?.querySelector(".primary")?.click();
});
