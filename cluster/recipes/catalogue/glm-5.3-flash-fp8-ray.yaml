description: GLM-5.3-Flash in its original FP8 on four nodes behind a switch, over Ray.
model: zai-org/GLM-5.3-Flash
model_revision: 690b705278a3a58e538fcb37c2ca8b5f9511213c # jnardiello's pin; eugr names none
runtime: vllm-ray
container: vllm/vllm-openai:glm53-flash-arm64-cu130
min_nodes: 4
max_nodes: 4
transports: [switch]
defaults:
  tensor_parallel: 4
  gpu_memory_utilization: 0.88
  max_model_len: 524288
  max_num_seqs: 4
command: |
  vllm serve {model} -tp {tensor_parallel} --served-model-name glm-5.3-flash --trust-remote-code \
    --distributed-executor-backend ray --disable-custom-all-reduce \
    --gpu-memory-utilization {gpu_memory_utilization} --max-model-len {max_model_len} \
    --max-num-seqs {max_num_seqs} --max-num-batched-tokens 4096 \
    --kv-cache-dtype fp8_ds_mla --moe-backend marlin --enable-prefix-caching --enable-chunked-prefill \
    --speculative-config '{"method":"mtp","num_speculative_tokens":5}' \
    --enable-auto-tool-choice --tool-call-parser glm47 --reasoning-parser glm45
env: # the mods do nothing without these
  VLLM_MLA_NOPE_PAD_ROPE: "1"
  VLLM_SPARSE_IDX_FORCE_PERSISTENT_TOPK: "0"
mods:
  - mods/install-ray
  - mods/fix-glm53-nope-rope-pad
  - mods/fix-glm53-mm-model-path
  - mods/fix-persistent-topk-sm120
files:
  - path: mods/install-ray
    repository: https://github.com/eugr/spark-vllm-docker
    commit: c327233ec7c293f2c27469983216e7d7e07a2525
  - path: mods/fix-glm53-nope-rope-pad
    repository: https://github.com/eugr/spark-vllm-docker
    commit: c327233ec7c293f2c27469983216e7d7e07a2525
  - path: mods/fix-glm53-mm-model-path
    repository: https://github.com/eugr/spark-vllm-docker
    commit: c327233ec7c293f2c27469983216e7d7e07a2525
  - path: mods/fix-persistent-topk-sm120
    repository: https://github.com/eugr/spark-vllm-docker
    commit: c327233ec7c293f2c27469983216e7d7e07a2525
supply:
  - what: internet access on every node, at every start
    how: The image lacks Ray, so each container installs it with pip before the model loads.
layouts:
  good: [{tensor: 4}]
  bad:
    - {tensor: 2, pipeline: 1, reason: Half of the FP8 weights is more than a node holds.}
    - {tensor: 3, reason: Its 64 heads do not divide by three.}
memory_floor_gib: 1
geometry:
  size_gib: 306
  layers: 45
  attention_layers: 11
  heads: 64
  latent_dim: 512
  linear_key_heads: 64
  linear_value_heads: 64
  experts: 288
  active_experts: 8
  expert_width: 2048
  quantization: fp8-block
source:
  url: https://github.com/eugr/spark-vllm-docker/blob/c327233ec7c293f2c27469983216e7d7e07a2525/recipes/4x-spark-cluster/glm-5.3-flash.yaml
  author: Eugene Rakhmatulin and contributors
  licence: MIT
  model_licence: MIT
  commit: c327233ec7c293f2c27469983216e7d7e07a2525
