// Draws the page's charts with Plotly, and keeps them fitting the window and the paper.
"use strict";

async function draw(element, figure) {
  const config = { displayModeBar: false, responsive: true, showTips: false, doubleClick: false };
  await Plotly.react(element, figure.data, figure.layout, config);
}

for (const element of document.querySelectorAll("[data-figure]")) {
  draw(element, JSON.parse(element.dataset.figure));
}

function scaleCharts(scale) {
  for (const svg of document.querySelectorAll(".chart .main-svg")) {
    const box = `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`;
    if (scale) svg.setAttribute("viewBox", box);
    else svg.removeAttribute("viewBox");
  }
}
addEventListener("beforeprint", () => scaleCharts(true));
addEventListener("afterprint", () => scaleCharts(false));
