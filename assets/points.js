// While the lasso is the tool, Streamlit ignores clicks on points. Here a click counts as a selection of one.
if (!window.hinormerPoints) {
  window.hinormerPoints = new WeakSet();
  const listen = (event) => {
    const chart = event.target.closest?.('[class*="st-key-figure-embedding-"] .js-plotly-plot');
    if (chart?.on && !window.hinormerPoints.has(chart)) {
      window.hinormerPoints.add(chart);
      chart.on("plotly_click", ({ points: [{ customdata }] }) => {
        // With the time, since Streamlit does not send the same selection twice.
        chart.emit("plotly_selected", { points: [{ customdata, time: Date.now() }] });
      });
    }
  };
  addEventListener("pointerdown", listen, true);
}
