# The first run: a reduced QUIVER study on QM9. docs/config.md lists every key.
study: quickstart
seeds: [0, 1, 2]
arms: [classical, quiver, inputs]

data:
  source: qm9
  target: gap
  split:
    train: 4000
    validation: 500
    test: 3000
    circuit_train: 5000
    circuit_validation: 1000

model:
  hidden: 64
  blocks: 2
  interaction: 32
  output: 64
  output_layers: 2

training:
  epochs: 8
  batch_size: 64
  learning_rate: 0.003
  schedule: one_cycle

views:
  shards: 2
