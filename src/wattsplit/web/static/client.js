// The page's side of the HTTP API. Both pages have a #working and an #error.
"use strict";

const $ = (selector) => document.querySelector(selector);
// Where the server's own root is: a proxy, such as Home Assistant's, may put it below a path.
const ROOT = location.pathname.replace(/\/(splits\/[^/]*)?$/, "/");
const WORDS = { "Wattsplit-Words": "page" };
const UNREACHABLE = "wattsplit does not answer. Check that it is still running, and try again.";
const RETRY_MS = [200, 600, 2000, 4000];

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// The response, or an error with the server's reason. A GET that does not get through is repeated.
async function request(method, path, body) {
  const options = { method, body, headers: { ...WORDS } };
  if (body && !(body instanceof FormData)) {
    options.body = JSON.stringify(body);
    options.headers["Content-Type"] = "application/json";
  }
  const attempt = () => fetch(path, options).catch(() => null);
  let response = await attempt();
  for (const ms of method === "GET" ? RETRY_MS : []) {
    if (response && response.status <= 500) break; // above 500, it is a proxy that answers
    await pause(ms);
    response = await attempt();
  }
  if (response?.ok) return response;
  throw refusal(response?.status, await response?.json().catch(() => null));
}

function refusal(status, answer) {
  return new Error(answer?.error ?? (status === 500 ? "wattsplit failed. Its terminal says where." : UNREACHABLE));
}

async function call(method, path, body) {
  const response = await request(method, `${ROOT}api/${path}`, body);
  return response.status === 204 ? null : response.json();
}

// Show a split's progress until its work ends. Returns its last status.
async function follow(id) {
  for (let ms = 50; ; ms = Math.min(1.3 * ms, 500)) {
    const status = await call("GET", `splits/${id}`);
    if (status.state !== "queued" && status.state !== "running") return status;
    showProgress(status.stage, status.progress);
    await pause(ms);
  }
}

function showProgress(stage, share) {
  $("#working [role=status]").textContent = `${$("#cancel").disabled ? "Stopping" : stage}…`;
  $("#working progress").value = share;
}

function showError(error) {
  $("#error").hidden = !error;
  $("#error").textContent = error ? `Error: ${error.message}` : "";
  if (error) $("#error").scrollIntoView({ block: "nearest" });
}

function saveAs(href, name = "") {
  element("a", { href, download: name }).click();
}

// A browser that cannot download says nothing of why, so first ask the server for the file.
for (const link of document.querySelectorAll("a[download]")) {
  link.onclick = async (event) => {
    event.preventDefault();
    if (link.ariaBusy) return;
    showError(null);
    link.ariaBusy = "true";
    try {
      await (await request("GET", link.href)).body.cancel();
      saveAs(link.href);
    } catch (error) {
      showError(new Error(`nothing was saved: ${error.message}`));
    }
    link.ariaBusy = null;
  };
}
