# Table 5, "I2T".
# Published: COCO CIDEr 108.5.
# An oracle, not a text-only system: it retrieves by the training images. Pass --images or --oracle_vectors.
encoder: laion/CLIP-ViT-L-14-laion2B-s32B-b82K
decoder: openai-community/gpt2
k: 4
mmr_lambda: 0.0
order: descending
paper_noise: 0.0
cross_attention: false
lora_rank: 32
lora_alpha: 32
num_beams: 3
learning_rate: 1.0e-4
per_device_train_batch_size: 64
num_train_epochs: 10
query: oracle
