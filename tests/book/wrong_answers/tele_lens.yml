my_lens:
  uses ReLU: ["F.gelu", "F.relu"]
  ignores the offset: ["(h + E) @ A", "h @ A"]
  adds the state back: ["return adapted @ L", "return (h + adapted) @ L"]
blind_accuracy:
  always bets on no change: ["abs(1 - 2 * q)", "(1 - 2 * q)"]
  allows no flip at all: ["(1 + abs(1 - 2 * q) ** m) / 2", "(1 - q) ** m"]
memoriser:
  scores the training positions too: ["[mask & ~training]", "[mask]"]
  scores the padding: ["[mask & ~training]", "[~training]"]
confidence_needed:
  divides by the log of two: ["np.log(labels)", "np.log(2)"]
  forgets the second label: [" + (1 - p) * np.log(1 - p)", ""]
