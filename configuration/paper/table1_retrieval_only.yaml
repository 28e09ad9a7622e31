# Table 1, "TTLLCap (training with retrieval)".
# Published: COCO BLEU-4 20.5; NoCaps CIDEr 63.9 in, 63.8 near and 76.4 out of domain.
encoder: laion/CLIP-ViT-L-14-laion2B-s32B-b82K
decoder: openai-community/gpt2
k: 4
mmr_lambda: 0.0
order: descending
paper_noise: 1.0
cross_attention: false
lora_rank: 32
lora_alpha: 32
num_beams: 3
learning_rate: 1.0e-4
per_device_train_batch_size: 64
num_train_epochs: 10
