// Streamlit adds an entry to the history whenever the server writes the URL, so Back would stop at URLs that were only
// half filled in. Here each thing that the visitor does makes one entry, and later writes replace it.
if (!window.hinormerHistory) {
  window.hinormerHistory = true;
  let acted = false;
  const push = history.pushState.bind(history);
  for (const kind of ["pointerup", "click", "keydown", "change"]) addEventListener(kind, () => (acted = true), true);
  addEventListener("popstate", () => (acted = false));
  history.pushState = (...entry) => {
    acted ? push(...entry) : history.replaceState(...entry);
    acted = false;
  };
}
