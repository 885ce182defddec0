recipe_version: "2"
description: A made-up model for the demo, in three pipeline stages around a ring.
model: patchbay-demo/chat-235b
runtime: vllm
container: registry.example/patchbay-demo/vllm:1
min_nodes: 3
max_nodes: 3
defaults:
  port: 8000
  pipeline_parallel: 3
  max_model_len: 32768
  gpu_memory_utilization: 0.8
