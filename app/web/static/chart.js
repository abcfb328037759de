// Reads a chart's figures out, by pointer, touch or keyboard. The server draws the chart, and the page works without this.
"use strict";

function makeReadable(figure) {
  // Each point is its share of the plot's width, its share of the height (or null), and its text.
  const points = JSON.parse(figure.dataset.points);
  const start = Number(figure.dataset.start);
  const readout = figure.querySelector(".readout");
  const plots = [...figure.querySelectorAll("[data-plot]")].map(withCursor);
  let current = start;

  function show(index) {
    current = Math.min(Math.max(index, 0), points.length - 1);
    const [across, up, text] = points[current];
    readout.textContent = text;
    for (const { left, right, top, bottom, line, dot } of plots) {
      const x = left + across * (right - left);
      line.setAttribute("d", `M${x},${top}V${bottom}`);
      dot.setAttribute("cx", x);
      dot.setAttribute("cy", bottom - Math.min(up, 1) * (bottom - top));
      dot.setAttribute("r", up === null ? 0 : 4);
    }
  }

  function nearest(share) {
    const distance = (index) => Math.abs(points[index][0] - share);
    return points.reduce((best, _, index) => (distance(index) < distance(best) ? index : best), 0);
  }

  for (const { svg, left, right } of plots) {
    const follow = (event) => {
      const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
      show(nearest((x - left) / (right - left)));
    };
    svg.addEventListener("pointermove", follow);
    svg.addEventListener("pointerdown", follow);
  }

  figure.addEventListener("keydown", (event) => {
    const target = {
      ArrowLeft: current - 1,
      ArrowRight: current + 1,
      PageUp: current - 12,
      PageDown: current + 12,
      Home: 0,
      End: points.length - 1,
      Escape: start,
    }[event.key];
    if (target !== undefined && !event.altKey && !event.metaKey) {
      event.preventDefault();
      show(target);
    }
  });

  show(start);
}

function withCursor(holder) {
  const svg = holder.querySelector("svg");
  const [left, right, top, bottom] = holder.dataset.plot.split(" ").map(Number);
  const [line, dot] = ["path", "circle"].map((name) => {
    const shape = document.createElementNS(svg.namespaceURI, name);
    shape.setAttribute("class", "cursor");
    return svg.appendChild(shape);
  });
  return { svg, left, right, top, bottom, line, dot };
}

document.querySelectorAll("figure.plot[data-points]").forEach(makeReadable);
