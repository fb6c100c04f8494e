// The slider that shows what each threshold would flag.

function startSlider() {
  const slider = byId("slider");
  if (!slider) return;
  const stops = data.thresholds;
  const show = () => {
    const stop = stops[slider.value];
    byId("threshold-value").value = byId("threshold-argument").textContent = stop.threshold;
    slider.setAttribute("aria-valuetext", stop.threshold);
    const outcomes = [
      ["flagged", wholeNumbers.format(stop.flagged), `${stop.share} of the rows`],
      ["precision", stop.precision, "of the flagged are right"],
      ["recall", stop.recall, "of the positives are flagged"],
      ["missed", wholeNumbers.format(stop.missed), "positives are not"],
    ];
    const tiles = outcomes.map(([name, figure, meaning]) =>
      element("div", "", element("dt", "", name), element("dd", "figure", figure), element("dd", "", meaning)),
    );
    byId("outcomes").replaceChildren(...tiles);
  };
  const now = Number(byId("flagged-now").dataset.flagged);
  const distances = stops.map((stop) => Math.abs(stop.flagged - now));
  slider.value = distances.indexOf(Math.min(...distances));
  slider.oninput = show;
  show();
}
