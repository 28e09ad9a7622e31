# Table 1, "TTLLCap (K=8, re-ranking with λ=-0.5)" with GPT2-medium.
# Published: COCO CIDEr 85.7, NoCaps CIDEr 76.0.
# It trains with K=4, which section 4.3 finds best; `--train_k null` trains with K too.
encoder: laion/CLIP-ViT-L-14-laion2B-s32B-b82K
decoder: openai-community/gpt2-medium
k: 8
mmr_lambda: -0.5
order: descending
paper_noise: 1.0
cross_attention: true
lora_rank: 32
lora_alpha: 32
num_beams: 3
learning_rate: 1.0e-4
per_device_train_batch_size: 64
num_train_epochs: 10
train_k: 4
