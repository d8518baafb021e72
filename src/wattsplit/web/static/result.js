// The served report: changing it, and zooming further than the page's own data goes.
"use strict";

const { id } = $("#actions").dataset;
const SPLIT = `splits/${id}`;

// What the server has yet to be told. Work on the split waits for it.
let unsent = Promise.resolve();

// What this tab remembers of the report across reloads.
const memory = {
  get: (name) => JSON.parse(sessionStorage.getItem(`${id} ${name}`)),
  set: (name, value) => sessionStorage.setItem(`${id} ${name}`, JSON.stringify(value)),
};

function showBusy(busy) {
  for (const fields of document.querySelectorAll("fieldset")) fields.disabled = busy;
  $("#working").hidden = !busy;
  $("#cancel").disabled = false;
}

// Start some work, watch it, and show the new report from the element that `show` selects.
async function work(start, show = "main") {
  showError(null);
  showBusy(true);
  showProgress("Starting", 0);
  try {
    await unsent;
    await start();
    const status = await follow(id);
    if (status.state === "done") {
      memory.set("show", show);
      history.scrollRestoration = "manual";
      return location.reload();
    }
    if (!$("#cancel").disabled) throw new Error(status.error);
  } catch (error) {
    showError(error);
  }
  showBusy(false);
}

$("#cancel").onclick = () => {
  $("#cancel").disabled = true;
  call("POST", `${SPLIT}/cancel`).catch(showError);
};
$("#dismiss").onclick = () => showError(null);

// What the owner says of the file's circuits, as COLUMN=NAME. No name leaves one out.
function circuitNames() {
  return [...document.querySelectorAll(".circuit")].flatMap((row) => {
    const [used, name] = row.querySelectorAll("input");
    const said = used.checked ? name.value.replaceAll("=", " ").trim() : "";
    return said || !used.checked ? [`${row.dataset.column}=${said}`] : [];
  });
}

$("#settings").onsubmit = (event) => {
  event.preventDefault();
  const boxes = [...document.querySelectorAll("#has input")];
  // Only what the owner says goes to the model: a box that was changed, now or before.
  const said = boxes.filter((box) => box.checked !== box.defaultChecked || "said" in box.dataset);
  const has = said.filter((box) => box.checked).map((box) => box.value);
  const has_not = said.filter((box) => !box.checked).map((box) => box.value);
  const { weather, production, ...values } = valuesOf(event.target);
  const circuits = { circuit: circuitNames(), mains_only: $("#mains-only")?.checked ?? false };
  work(async () => {
    for (const [role, file] of Object.entries({ weather, production })) {
      if ($(`[name=${role}]`).hidden) continue; // the server's own stays
      await call(file ? "PUT" : "DELETE", `${SPLIT}/files/${role}`, file && multipart({ file }));
    }
    await call("PATCH", SPLIT, { ...values, ...circuits, price_first: true, tariffs, has, has_not });
  });
};

$("#names")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const { part, name } = Object.fromEntries(new FormData(event.target));
  work(() => call("POST", `${SPLIT}/names`, { names: { [part]: name } }), "#parts");
});

async function addZoom(timeline) {
  const { series } = timeline;
  timeline.detail = async (from, to) => {
    try {
      return await Series.unpack(await call("GET", `${SPLIT}/timeline?start=${from}&end=${to}`));
    } catch (error) {
      showError(new Error(`the chart cannot show finer readings: ${error.message}`));
      return series;
    }
  };
  timeline.onShow = (from, to) =>
    memory.set("view", to - from < series.end - series.start ? [series.local(from), series.local(to)] : null);
  const view = memory.get("view")?.map((wall) => series.fromLocal(wall));
  if (view && view[0] < series.end && view[1] > series.start) await timeline.show(...view);
}

timelines.then(async ([timeline]) => {
  await addZoom(timeline);
  $(memory.get("show"))?.scrollIntoView();
  memory.set("show", null);
  history.scrollRestoration = "auto";
});
if ("busy" in $("#actions").dataset) work(() => {});
