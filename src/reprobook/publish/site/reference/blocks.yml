- title: Gossip
  chapter: dsgd
  names: [blocks.gossip.metropolis, blocks.gossip.mixer]
  equation: W_{ij} = \frac{1}{1 + \max(d_i, d_j)}
  example: |
    import networkx as nx
    import torch
    from reprobook.blocks.gossip import metropolis, mixer

    mix = mixer(metropolis(nx.cycle_graph(4)))
    assert torch.allclose(mix(torch.tensor([9.0, 0, 0, 0])), torch.tensor([3.0, 3, 0, 3]))
- title: Flows
  chapter: ropa
  names: [blocks.flow.flow_loss, blocks.flow.integrate]
  equation: x_t = (1 - t)\, \varepsilon + t\, x, \\ \mathcal{L} = \mathbb{E}\, \big(v(x_t, t) - (x - \varepsilon)\big)^2
  arguments:
    velocity: Maps states ``[B, ...]`` and times ``[B]`` to ``[B, ...]``. Time runs from noise at 0 to data at 1.
    order: 1 or 2.
  example: |
    import torch
    from reprobook.blocks.flow import flow_loss, integrate


    def velocity(x, t):  # exact for data that are all 3
        return (3 - x) / (1 - t[:, None])


    assert flow_loss(velocity, torch.full((8, 2), 3.0), torch.Generator()) < 1e-4
    *_, x = integrate(velocity, torch.randn(8, 2), 10)
    assert (x - 3).abs().max() < 1e-4
- title: Diffusion
  chapter: sad
  names: [blocks.diffusion.diffusion_loss, blocks.diffusion.ancestral_sample]
  equation: x_t = \sqrt{\bar\alpha_t}\, x + \sqrt{1 - \bar\alpha_t}\, \varepsilon, \\ \mathcal{L} = \mathbb{E}\, \big(\hat\varepsilon(x_t, t) - \varepsilon\big)^2
  arguments:
    model: Predicts the noise from states ``[B, ...]`` and integer steps ``[B]``, from 0 (nearly clean) to 999.
    steps: How many noise levels are visited.
  example: |
    import torch
    from reprobook.blocks.diffusion import ancestral_sample, diffusion_loss

    noise_level = (1 - (1 - torch.linspace(1e-4, 0.02, 1000)).cumprod(0)).sqrt()


    def model(x, t):  # exact for data that are all 0
        return x / noise_level[t, None]


    assert diffusion_loss(model, torch.zeros(8, 2), torch.Generator()) < 1e-4
    assert ancestral_sample(model, torch.randn(8, 2), 20, torch.Generator()).abs().max() < 0.01
- title: Policy gradients
  chapter: raro
  names: [blocks.policy_gradient.group_advantages, blocks.policy_gradient.policy_loss, blocks.policy_gradient.sampled_kl]
  equation: A_k = \frac{r_k - \operatorname{mean}(r)}{\operatorname{std}(r)}, \\ \mathcal{L} = -\frac1B \sum_b A_b \sum_t \log p_{bt}
  arguments:
    rewards: "``[G, K]``: K responses to each of G prompts."
    advantages: One for each response, ``[B]``.
    log_reference: The reference model's log-probabilities of the same tokens.
  example: |
    import torch
    from reprobook.blocks.policy_gradient import group_advantages, policy_loss, sampled_kl

    log_p = torch.full((2, 3), -1.0, requires_grad=True)
    advantages = group_advantages(torch.tensor([[1.0, 0]])).flatten()
    (policy_loss(log_p, advantages) + 0.1 * sampled_kl(log_p, log_p.detach()).mean()).backward()
    assert log_p.grad[0, 0] < 0 < log_p.grad[1, 0]  # the rewarded response becomes likelier
- title: A small transformer
  chapter: raro
  names: [blocks.transformer.TokenTransformer]
  arguments:
    vocabulary: The number V of token types.
    mlp_width: Channels inside each block's MLP.
    causal: Whether a token sees only those before it.
  example: |
    import torch
    from reprobook.blocks.transformer import TokenTransformer

    model = TokenTransformer(vocabulary=20, context=8, width=16, layers=2, heads=2)
    logits = model(torch.randint(20, (3, 8))).output
    assert logits.shape == (3, 8, 20)
- title: Chat models
  chapter: bfcl_audio
  names: [blocks.chat.open_chat, blocks.chat.Reply, blocks.chat.Call]
  downloads: true
  arguments:
    model: A name on the Hugging Face hub, or one that the endpoint knows.
    arguments: The tool's arguments by name.
    text: The answer.
    calls: The tools that it calls.
    tokens: How many were read and written.
  example: |
    from reprobook.blocks.chat import open_chat

    chat = open_chat("smollm2-135m")
    reply = chat([{"role": "user", "content": "Say hello."}], max_tokens=40)
    assert reply.text
