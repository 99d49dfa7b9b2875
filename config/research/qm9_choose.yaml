# Candidates for the best view of QM9. Choose on tables/validation.csv alone.
study: qm9_research
seeds: [0, 1]
arms: [classical, quiver, joint]

data:
  source: qm9
  target: gap
  split: {train: 10000, validation: 3000, test: 6000, circuit_train: 5000, circuit_validation: 1000}

circuit: {design: bond_graph, n_qubits: 29, layers: 1}
fusion: channels
views: {store: false}

model: {hidden: 64, blocks: 2, interaction: 32, output: 64, output_layers: 2}
training: {epochs: 10, batch_size: 64, learning_rate: 0.003, schedule: one_cycle}
