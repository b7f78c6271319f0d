my_spread:
  pairs a token with itself: ["~torch.eye(z.shape[1], dtype=torch.bool)", "torch.ones(z.shape[1], z.shape[1]).bool()"]
  measures in radians: [" / torch.pi", ""]
  pools the sequences: [".mean(1).log().mean()", ".mean().log()"]
  clamps the gradient too: ["cosines.detach().clamp(-0.9, 0.9) + cosines - cosines.detach()", "cosines.clamp(-0.9, 0.9)"]
linear_mu:
  counts the padding: ["mask.sum(1, keepdim=True)", "mask.shape[1]"]
  does not square the length: ["average.square().sum(-1)", "average.norm(dim=-1)"]
silence:
  averages before the absolute value: ["z.abs().mean((0, 1))", "z.mean((0, 1)).abs()"]
  changes its input: ["index_fill(", "index_fill_("]
directions_used:
  keeps the offset: ["z - z.mean(0)", "z"]
  uses singular values: ["z.mean(0)).square()", "z.mean(0))"]
