# Colab and lectures: fewer seeds, steps or items, for about 4 minutes a chapter.
dispersion:
  sizes: 1
  seeds: 3
  steps: 20
  held_out: 24
dsgd:
  seeds: 3
  lenet_rounds: 500
  held_out: 2000
  linear_steps: 50
dil:
  seeds: 3
  tasks: 3
  steps: 400
sad:
  seeds: 4
  networks: 2000
  width: 16
  lengths: [100, 500]
  sampling_steps: 30
  samples: 300
ropa:
  seeds: 3
  steps: 30
  window: 6
  other_tolerances: [0.003]
  windows: [8, 30]
  noises: 50
  timed: 1
nova:
  models: 4
  steps: 800
  followed: 100
  drawn: 300
editformer3d:
  seeds: 4
  width: 64
  backbone_steps: 600
  adapter_steps: 640
  edits: 48
  sampling_steps: [2, 4]
dcu:
  seeds: 4
aligng:
  seeds: 3
  steps: 1000
  generated_steps: 300
tele_lens:
  seeds: 3
  apprentices: 3
  steps: 800
  problems: 800
  probe_steps: 800
  word_problems: 32
  reply_tokens: 48
  foresight_rank: 64
raro:
  seeds: 3
  base_steps: 900
  steps: 200
  sft_rates: [0.0003]
  ablations: false
  held_out: 200
lavida_r1:
  seeds: 3
  base_steps: 2500
  sft_steps: 600
  steps: 250
  ablations: false
  held_out: 1000
  gradients: 4
bao:
  seeds: 3
  updates: 400
  held_out: 2000
wicat:
  seeds: 3
  width: 64
  steps: 600
  practice_steps: 150
bfcl_audio:
  texts: 10
  tasks: 10
  recorded: 6
truce:
  seeds: 10
  tuning_seeds: 5
  chat_model: smollm2-360m
pia:
  seeds: 3
  lessons: 60
  policy_steps: 200
  choices: [2, 2, 2, 2, 2]
  searched: 2
  generations: 4
  many: 24
  steps: 40
  held_out: 16
orbit:
  seeds: 4
  patients: 600
  trial_patients: 1200
  held_out: 120
  reader_steps: 900
  belief_steps: 1000
  world_steps: 1200
gpua:
  seeds: 3
  classes: 20
  shots: 8
  vision: dinov2
  steps: 100
