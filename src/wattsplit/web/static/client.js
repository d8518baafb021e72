// The page's side of the HTTP API.
"use strict";

const $ = (selector) => document.querySelector(selector);
const UNREACHABLE = "the server does not answer. Start it again with: wattsplit serve";

async function call(method, path, body) {
  const json = body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api/splits/${path}`, { method, ...json }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// Show a split's progress in an element, until its work ends. Returns its last status.
async function follow(id, box) {
  for (let pause = 50; ; pause = Math.min(1.3 * pause, 500)) {
    const status = await call("GET", id);
    if (status.state !== "queued" && status.state !== "running") return status;
    showProgress(box, status.stage, status.progress);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

function showProgress(box, stage, share) {
  box.hidden = false;
  box.querySelector("span").textContent = `${stage}…`;
  box.querySelector("progress").value = share;
}

function showError(box, message) {
  box.hidden = !message;
  box.textContent = message ? `Error: ${message}` : "";
}
