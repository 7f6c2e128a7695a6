// Registers the service worker, and turns on push. Browsers offer both only on HTTPS or loopback.

const registering = navigator.serviceWorker?.register("/static/access.worker.js", { scope: "/" }).catch(() => null);
const form = document.getElementById("push");

async function subscribe() {
  if (!window.PushManager || !registering) throw new Error("This browser offers no push here. It needs HTTPS, and on an iPhone the app on the Home Screen.");
  // First, since Safari asks only in direct answer to a tap.
  if ((await Notification.requestPermission()) !== "granted") throw new Error("Notifications are blocked. Allow them for this site in the browser’s settings.");
  if (!(await registering)) throw new Error("The browser refused the service worker. Check the site’s certificate.");
  const { pushManager } = await navigator.serviceWorker.ready;
  await (await pushManager.getSubscription())?.unsubscribe(); // it may be for another data folder's key
  return pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: form.dataset.key });
}

form?.querySelector("button").addEventListener("click", async () => {
  try {
    form.elements.subscription.value = JSON.stringify(await subscribe());
    form.submit();
  } catch (error) {
    Object.assign(form.querySelector("[role=status]"), { className: "error", textContent: error.message });
  }
});

// Offers this browser's time zone if its clock differs from the configured one. A first visit takes it unasked.
const offer = document.getElementById("zone");
const HALF_A_YEAR_MS = 182 * 86400000;

function clocks(timeZone) {
  try {
    return [0, HALF_A_YEAR_MS].map((ms) => new Date(new Date().setSeconds(0, 0) + ms).toLocaleString("en", { timeZone })).join();
  } catch {
    return ""; // the machine's zone may have no name
  }
}

const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
if (offer && clocks(offer.dataset.zone) !== clocks(timeZone)) {
  offer.elements.time_zone.value = timeZone;
  offer.querySelector("button").textContent = `Use ${timeZone.split("/").pop().replaceAll("_", " ")} time`;
  offer.hidden = false;
  if ("take" in offer.dataset) addEventListener("load", () => offer.requestSubmit());
}
