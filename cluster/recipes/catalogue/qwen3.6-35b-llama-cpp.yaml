description: >-
  Qwen3.6-35B-A3B as a 4-bit GGUF on one node, with llama.cpp. NVIDIA builds that from source; this takes Spark Arena's
  image of it.
model: unsloth/Qwen3.6-35B-A3B-MTP-GGUF:UD-Q4_K_XL
model_revision: 5bc3e238d916f48a861bac2f8a1990a0e9b7e98d # its author names none; owners' launchers use this one
runtime: llama-cpp
container: ghcr.io/spark-arena/dgx-llama-cpp:latest
max_nodes: 1
command: |
  llama-server -hf {model} --spec-type draft-mtp --spec-draft-n-max 3 \
    --chat-template-kwargs '{"preserve_thinking":true}'
layouts:
  good: [{tensor: 1}]
memory_floor_gib: 4
geometry:
  size_gib: 28 # NVIDIA asks for about 30 GB of free memory
  parameters: 35B
source:
  url: https://github.com/NVIDIA/dgx-spark-playbooks/blob/0db7c141da60870ca6ed5c99436320f4e35cd531/nvidia/llama-cpp/README.md
  author: NVIDIA
  licence: Apache-2.0
  commit: 0db7c141da60870ca6ed5c99436320f4e35cd531
