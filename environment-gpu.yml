# conda env create -f environment-gpu.yml
# On Linux, torch's own wheel brings CUDA and Triton. The extra adds PennyLane's lightning.gpu.
name: qview-gpu
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[lightning-gpu]
