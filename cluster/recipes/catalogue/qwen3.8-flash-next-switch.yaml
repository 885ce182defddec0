description: Qwen3.8-Flash-Next in NVFP4 on four nodes behind a switch, each holding a quarter of the experts whole.
model: RadixArk/Qwen3.8-Flash-Next-NVFP4
model_revision: 7b719225242aacd3dbd3f9407468c2ee9a9d2594 # its author names none; owners' launchers use this one
runtime: vllm
# It fixes the loading of the n-gram table. A stock image starts too, and gives wrong answers.
container: oxbyte/qwen3.8-flash-next-dual-spark:latest
min_nodes: 4
max_nodes: 4
transports: [switch]
defaults:
  tensor_parallel: 4
  gpu_memory_utilization: 0.65
  max_model_len: 262144
  max_num_seqs: 32
# Keep --enforce-eager: compiling this model has frozen a node.
command: |
  vllm serve {model} -tp {tensor_parallel} --enable-expert-parallel --served-model-name qwen3.8-flash-next \
    --gpu-memory-utilization {gpu_memory_utilization} --max-model-len {max_model_len} \
    --max-num-seqs {max_num_seqs} --max-num-batched-tokens 8192 --enable-prefix-caching --enable-chunked-prefill \
    --quantization modelopt_fp4 --enforce-eager --speculative-config '{"method":"mtp","num_speculative_tokens":4}' \
    --enable-auto-tool-choice --tool-call-parser qwen3_coder --reasoning-parser qwen3
layouts:
  good: [{tensor: 4, expert: true}]
  bad:
    - {tensor: 4, expert: false, reason: "A quarter of an expert is 160 wide, which the NVFP4 kernel cannot take."}
    - {tensor: 6, reason: Petronella's six ranks stopped because 16 does not divide by six.}
    - {pipeline: 3, reason: Petronella's stages could not load the connections that cross layers.}
memory_floor_gib: 8
geometry:
  size_gib: 126
  layers: 48
  attention_layers: 12
  heads: 24
  kv_heads: 2
  head_dim: 256
  linear_key_heads: 16
  linear_value_heads: 48
  experts: 512
  active_experts: 10
  expert_width: 640
  quantization: nvfp4
source:
  url: https://github.com/capetron/gb10-cluster-guide/blob/52ef4f8212dc020e9a3f31f6a5df32a851e43527/docs/05-serving-models.md
  author: Petronella Technology Group, after x00byte
  licence: CC-BY-4.0
  commit: 52ef4f8212dc020e9a3f31f6a5df32a851e43527
speeds:
  - tokens_per_second: 39.6
    workload: prose
    nodes: 4
    transport: switch
    credit: Petronella Technology Group
    url: https://github.com/capetron/gb10-cluster-guide/blob/52ef4f8212dc020e9a3f31f6a5df32a851e43527/docs/05-serving-models.md
  - tokens_per_second: 57.0
    workload: code
    nodes: 4
    transport: switch
    credit: Petronella Technology Group
    url: https://github.com/capetron/gb10-cluster-guide/blob/52ef4f8212dc020e9a3f31f6a5df32a851e43527/docs/05-serving-models.md
  - tokens_per_second: 76.9
    workload: maths
    nodes: 4
    transport: switch
    credit: Petronella Technology Group
    url: https://github.com/capetron/gb10-cluster-guide/blob/52ef4f8212dc020e9a3f31f6a5df32a851e43527/docs/05-serving-models.md
  - tokens_per_second: 167.4
    streams: 6
    nodes: 4
    transport: switch
    credit: Petronella Technology Group
    url: https://github.com/capetron/gb10-cluster-guide/blob/52ef4f8212dc020e9a3f31f6a5df32a851e43527/docs/05-serving-models.md
