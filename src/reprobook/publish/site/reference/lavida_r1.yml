- title: Samples, their likelihood and their weights
  names: [unmask, tree_search, Samples, Estimator, log_likelihood, unified_weights]
  equation: w_k = \gamma\, [k \text{ is best}] + (1 - \gamma)\, A_k
  arguments:
    model: Maps prompts and partly masked responses ``[B, n]`` to logits ``[B, n, V]``. A mask is the token −1.
    x: The prompts ``[B, ...]``.
    reward: Maps the responses ``[G, K, n]`` to rewards ``[G, K]``.
    length: The tokens n of a response.
    temperature: That of the sampling.
    inverse: Whether to weight a view by 1/t.
    views: Which tokens each view masks, as :class:`Estimator` draws them.
    gamma: γ, the share of self-distillation. At 0 the weights are GRPO's advantages A.
  example: |
    import torch
    from reprobook.papers import lavida_r1 as r1


    def model(x, y):  # leans towards copying the prompt
        return 2.0 * torch.nn.functional.one_hot(x, 5)


    x = torch.randint(5, (3, 4))
    y = r1.unmask(model, x, torch.full((3, 4), -1)).tokens
    assert r1.log_likelihood(model, x, y, r1.Estimator().draw(*y.shape)).sum() < 0
    samples, rewards = r1.tree_search(
        model, x, lambda y: (y == x[:, None]).float().mean(2), length=4, branches=4, restarts=(0, 1)
    )
    assert r1.unified_weights(rewards).shape == (3, 8)
