description: GLM-5.3-Flash in NVFP4 on four nodes behind a switch, text only, in tonyd2wild's patched vLLM.
model: RedHatAI/GLM-5.3-Flash-NVFP4
model_revision: 36c184c6cda000a481711306df5adde42f63321a # its author names none; owners' launchers use this one
runtime: vllm
# Published as the tag sm121-v11-dflash2.
container: ghcr.io/tonyd2wild/vllm-glm53-flash@sha256:4def0ef644cb2e9814136dcffd5e385e21bc594f48f3b292234051904abe85a6
min_nodes: 4
max_nodes: 4
transports:
  switch:
    halves: one # with both, its author measured decoding 5 to 11% slower
defaults:
  tensor_parallel: 4
  kv_cache_memory_bytes: 17179869184
  max_model_len: 262144
  max_num_seqs: 6
# This vLLM opens processor_config.json beside the model's name, so it must be given a folder.
command: |
  vllm serve /cache/huggingface/hub/models--RedHatAI--GLM-5.3-Flash-NVFP4/snapshots/{model_revision} \
    -tp {tensor_parallel} --served-model-name glm-5.3-flash --trust-remote-code \
    --gpu-memory-utilization 0.85 --kv-cache-memory-bytes {kv_cache_memory_bytes} --max-model-len {max_model_len} \
    --max-num-seqs {max_num_seqs} --max-num-batched-tokens 8192 \
    --kv-cache-dtype fp8_e4m3 --block-size 2304 --moe-backend marlin --enforce-eager \
    --speculative-config '{"method":"mtp","num_speculative_tokens":4}' \
    --enable-auto-tool-choice --tool-call-parser glm47 --reasoning-parser glm45
env:
  TORCH_CUDA_ARCH_LIST: 12.1a
  FLASHINFER_CUDA_ARCH_LIST: 12.1a
  FLASHINFER_DISABLE_VERSION_CHECK: "1"
  PYTORCH_CUDA_ALLOC_CONF: expandable_segments:True
  TORCH_NCCL_ASYNC_ERROR_HANDLING: "1"
files:
  # The image's own indexer fails on contexts beyond about 24,000 tokens.
  - path: docker/sparse_attn_indexer_kpool_sm121.py
    at: /usr/local/lib/python3.12/dist-packages/vllm/model_executor/layers/sparse_attn_indexer_kpool.py
    repository: https://github.com/tonyd2wild/GLM-5.3-Flash-NVFP4-1M-KV-4x-DGX-Spark
    commit: 30fb4b3ef9f397b41eca5a044f80e9a52743fd27
layouts:
  good: [{tensor: 4}]
  bad:
    - {tensor: 3, reason: Its 64 heads do not divide by three.}
memory_floor_gib: 4
geometry:
  size_gib: 184.4
  layers: 45
  attention_layers: 11
  heads: 64
  latent_dim: 512
  linear_key_heads: 64
  linear_value_heads: 64
  experts: 288
  active_experts: 8
  expert_width: 2048
  quantization: nvfp4
source:
  url: https://github.com/capetron/gb10-cluster-guide/blob/52ef4f8212dc020e9a3f31f6a5df32a851e43527/docs/05-serving-models.md
  author: Petronella Technology Group, after tonyd2wild
  licence: CC-BY-4.0 for the guide; the image and patch have tonyd2wild's terms
  commit: 52ef4f8212dc020e9a3f31f6a5df32a851e43527
speeds:
  - tokens_per_second: 26.5
    workload: prose
    nodes: 4
    transport: switch
    credit: Petronella Technology Group
    url: https://github.com/capetron/gb10-cluster-guide/blob/52ef4f8212dc020e9a3f31f6a5df32a851e43527/docs/05-serving-models.md
    note: In an image built from the same patches, over one half of the port.
  - tokens_per_second: 38.1
    workload: code
    nodes: 4
    transport: switch
    credit: Petronella Technology Group
    url: https://github.com/capetron/gb10-cluster-guide/blob/52ef4f8212dc020e9a3f31f6a5df32a851e43527/docs/05-serving-models.md
    note: In an image built from the same patches, over one half of the port.
  - tokens_per_second: 46.7
    workload: maths
    nodes: 4
    transport: switch
    credit: Petronella Technology Group
    url: https://github.com/capetron/gb10-cluster-guide/blob/52ef4f8212dc020e9a3f31f6a5df32a851e43527/docs/05-serving-models.md
    note: In an image built from the same patches, over one half of the port.
  - tokens_per_second: 91.2
    streams: 6
    nodes: 4
    transport: switch
    credit: Petronella Technology Group
    url: https://github.com/capetron/gb10-cluster-guide/blob/52ef4f8212dc020e9a3f31f6a5df32a851e43527/docs/05-serving-models.md
    note: In an image built from the same patches, over one half of the port.
