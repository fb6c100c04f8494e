// The answer of a sum of trees, by the steps of id3sql.tree.boosting.

const sum = data.boosting;

/** Where a row stops in each of the further trees. */
function locateAll(codes) {
  return (sum?.trees ?? []).map((root) => locate(codes, root));
}

function oddsAt(gap) {
  const [whole, linear, square] = sum.oddsTerms;
  const capped = Math.min(gap, sum.maxGap);
  const rest = capped % sum.doubling;
  return (whole - rest * (linear - square * rest)) >> Math.floor(capped / sum.doubling);
}

/** As `Scale.words` writes it. */
function amountWords(amount) {
  const size = Math.min(Math.floor(Math.log10(Math.abs(amount) || sum.reach)), Math.floor(Math.log10(sum.reach)));
  return amount.toLocaleString("en-US", { maximumFractionDigits: Math.min(Math.max(3 - size, 0), 20) });
}

function percentWords(share) {
  const smaller = Math.min(share, 1 - share);
  return `${(100 * share).toFixed(Math.min(Math.max(1, -1 - Math.floor(Math.log10(smaller))), 4))}%`;
}

/** `value` is the amount or the confidence, exactly. */
function summedAnswer(node, stops) {
  const scores = sum.starts[node.id].map((start, at) =>
    stops.reduce((total, stop) => total + stop.scores[at], start),
  );
  if (sum.step) {
    const value = scores[0] * sum.step + sum.centre + sum.excesses[node.id];
    const band = sum.edges.filter((edge) => edge <= value).length;
    return { label: amountWords(value), colour: sum.colours[band], value, chances: [] };
  }
  const every = scores.length > 1 ? scores : [0, ...scores];
  const odds = every.map((score) => oddsAt(Math.max(...every) - score));
  const shares = odds.map((each) => each / odds.reduce((a, b) => a + b));
  const weighted = odds.map((each, at) => each * (sum.weights?.[at] ?? 1));
  if (sum.threshold) weighted[sum.positive] = shares[sum.positive] >= sum.threshold ? Infinity : -1;
  const chosen = weighted.indexOf(Math.max(...weighted));
  const likeliest = [...shares.keys()].sort((a, b) => shares[b] - shares[a]).slice(0, 5);
  return {
    label: words[data.classes[chosen]],
    colour: sum.colours[chosen],
    value: shares[chosen],
    chances: likeliest.map((at) => `${words[data.classes[at]]} ${percentWords(shares[at])}`),
  };
}
