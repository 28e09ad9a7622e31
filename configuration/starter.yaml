# The starter model's adapter: best.yaml without cross-attention, so that it reads only the prompt and fits any encoder.
# `python -m ttllcap_hf.starter.build OUTPUT_DIR` runs it on the starter's captions.
encoder: compact
decoder: openai-community/gpt2

cross_attention: false
lora_rank: 32
save_trained_only: true

query: siblings
captions_per_prompt: 5
paper_noise: 0.0
retrieval_noise: 0.18

k: 4
num_beams: 10
consensus: 128
consensus_share: 0.02
guidance: 150

learning_rate: 3.0e-4
per_device_train_batch_size: 8
max_steps: 180
logging_steps: 10
save_strategy: "no"
