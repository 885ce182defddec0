recipe_version: "2"
description: A made-up model for the demo, split over two nodes by tensor parallelism.
model: patchbay-demo/chat-120b
runtime: vllm
container: registry.example/patchbay-demo/vllm:1
min_nodes: 2
max_nodes: 2
defaults:
  port: 8000
  tensor_parallel: 2
  max_model_len: 32768
  gpu_memory_utilization: 0.8
