// The first page: take a file, ask what it does not say, and go on to the report.
"use strict";

const QUESTIONS = {
  unit: "Which unit are the readings in?",
  meter: "Which meter is yours?",
  column: "Which column is the main meter?",
  date_order: "Which comes first in the dates?",
  kind: "Are the readings a running total?",
  multiplier: "By what must the readings be multiplied?",
  max_kw: "How many kW can the site draw at most?",
  tz: "Which time zone is the site in?",
};
const CHOICES = JSON.parse($("#question").dataset.choices);
const MOST_CHOICES = 200;
const START = $("#home") ? `${ROOT}?file` : ROOT; // else it leads to the home's own meter

// The upload in hand: its `transfer` while it is sent, and then its `id`.
let current = {};

function showStep(step, error) {
  for (const id of ["settings", "working", "question"]) $(`#${id}`).hidden = id !== step;
  showError(error);
}

function startAgain(error) {
  current = {};
  history.replaceState(null, "", START);
  showStep("settings", error);
}

function abandon() {
  const { transfer, id } = current;
  startAgain();
  transfer?.abort();
  if (id) call("DELETE", `splits/${id}`).catch(showError);
}

// Do some work on an upload. What comes of one that was abandoned meanwhile is ignored.
async function workOn(upload, work) {
  current = upload;
  showStep("working");
  showProgress("Starting", 0);
  try {
    await work();
    if (upload !== current) return;
    history.replaceState(null, "", `${START}#${upload.id}`); // a reload carries on from here
    const status = await follow(upload.id);
    if (upload !== current) return;
    if (status.state === "question") return ask(status.question);
    if (status.state === "failed") throw new Error(status.error);
    history.replaceState(null, "", START);
    location.assign(`${ROOT}splits/${upload.id}`);
  } catch (error) {
    if (upload === current) startAgain(error);
  }
}

// XMLHttpRequest, because fetch does not report an upload's progress.
function send(transfer, form) {
  return new Promise((resolve, reject) => {
    transfer.open("POST", `${ROOT}api/splits`);
    transfer.setRequestHeader(...Object.entries(WORDS)[0]);
    transfer.responseType = "json";
    transfer.upload.onprogress = (event) => showProgress("Taking the file", event.loaded / event.total);
    transfer.onloadend = () =>
      transfer.status === 202 ? resolve(transfer.response) : reject(refusal(transfer.status, transfer.response));
    transfer.send(form);
  });
}

function chooseModel(file) {
  const [input, chosen] = [$("[name=model]"), new DataTransfer()];
  chosen.items.add(file);
  input.files = chosen.files;
  input.onchange();
  $("#site").open = true;
}

// Tariffs and a model wait in the form. Anything else is the meter's, and starts the upload.
async function take(files) {
  const named = (pattern) => files.filter((file) => pattern.test(file.name));
  const [prices, models] = [named(/\.toml$/i), named(/\.wattsplit$/i)];
  const meter = files.filter((file) => !prices.includes(file) && !models.includes(file));
  $("#gone")?.remove();
  showError(null);
  models.forEach(chooseModel);
  await addTariffs(prices);
  if (!meter.length) return;
  const tariff = tariffs.map(({ name, text }) => new File([text], name));
  const form = multipart({ ...valuesOf($("#settings")), price_first: true, file: meter, tariff });
  const sent = [...form.values()].filter((value) => value instanceof File);
  const { mostMb, tooLarge } = $("#settings").dataset;
  if (sent.reduce((sum, file) => sum + file.size, 0) > mostMb * 2 ** 20) throw new Error(tooLarge);
  for (const file of sent) {
    await file.slice(0, 1).arrayBuffer().catch(() => {
      throw new Error(`${file.name} cannot be opened. Choose it again.`);
    });
  }
  $("#working h2").textContent = meter.map((file) => file.name).join(", ");
  const upload = { transfer: new XMLHttpRequest() };
  await workOn(upload, async () => (upload.id = (await send(upload.transfer, form)).id));
}

function takeDropped({ items, files }) {
  const folder = [...items].map((item) => item.webkitGetAsEntry()).find((entry) => entry?.isDirectory);
  if (!folder) return take([...files]);
  return Promise.reject(new Error(`${folder.name} is a folder. Open it and drop its files, or zip it.`));
}

function ask({ message, option, choices, meanings, names }) {
  const form = $("#question");
  const { typed } = form.elements;
  const row = (value) => {
    const title = names[value] ? `${names[value]} (${value})` : (CHOICES[option]?.[value] ?? value);
    const text = element("span", {}, element("bdi", {}, title), element("small", {}, meanings[value] ?? ""));
    return element("label", {}, element("input", { type: "radio", name: "choice", value }), text);
  };
  form.reset();
  $("#question h2").textContent = QUESTIONS[option] ?? "One thing is unclear";
  $("#question .hint").textContent = message;
  $("#choices").replaceChildren(...(option === "tz" ? [OWN_ZONE] : choices).slice(0, MOST_CHOICES).map(row));
  $("#typed").hidden = option in CHOICES;
  typed.placeholder = { meter: "A+B adds two", column: "A+B adds two", tz: "such as Europe/Berlin" }[option] ?? "";

  // What is typed is a choice like the others, and counts only while it is ticked.
  const answer = () => ($("#typed [type=radio]").checked ? typed.value.trim() : new FormData(form).get("choice"));
  form.oninput = (event) => {
    if (event?.target === typed) $("#typed [type=radio]").checked = true;
    $("#answer").disabled = !answer();
  };
  form.oninput();
  form.onsubmit = (event) => {
    event.preventDefault();
    workOn(current, () => call("PATCH", `splits/${current.id}`, { [option]: answer() }));
  };
  showStep("question");
}

$("#files").onchange = async ({ target }) => {
  const files = [...target.files];
  target.value = ""; // so that the same file can be chosen again
  await take(files).catch(showError);
};
$("#settings").onsubmit = (event) => event.preventDefault();
$("#cancel").onclick = $("#another").onclick = abandon;
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (event.target.closest?.(".picker")) return;
    event.preventDefault();
    $(".drop").classList.toggle("over", type === "dragover");
    if (type === "drop" && $("#working").hidden) takeDropped(event.dataTransfer).catch(showError);
  });
}
addEventListener("pageshow", () => {
  const id = encodeURIComponent(location.hash.slice(1));
  if (id) workOn({ id }, () => {});
  else showStep("settings");
});
