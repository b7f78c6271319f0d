my_guidance:
  swaps the gates: ["first, second =", "second, first ="]
  leaves out SiLU: ["F.silu(e)", "e"]
  squashes the gates: [".unsqueeze(1)", ".sigmoid().unsqueeze(1)"]
gradients:
  transposes the outer product: ["torch.outer(u * g, r)", "torch.outer(r, u * g)"]
  forgets the gate: ["u * g, r", "u, r"]
copied:
  counts a tie: [") < (", ") <= ("]
  counts outside the region: ["(stale & region)", "stale"]
bounding_box:
  leaves out the last slice: ["so_far - counts <", "so_far <"]
  ignores depth: ["for axis in (1, 2, 3)", "for axis in (1, 2)"]
