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
