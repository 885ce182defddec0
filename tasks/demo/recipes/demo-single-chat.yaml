recipe_version: "2"
description: A made-up model for the demo, on one node with llama.cpp.
model: patchbay-demo/chat-8b-GGUF:Q8_0
runtime: llama-cpp
container: registry.example/patchbay-demo/llama-cpp:1
max_nodes: 1
defaults:
  port: 8080
  ctx_size: 8192
