# Table 1, "TTLLCap (embedding + retrieval + Socratic)".
# Published: COCO CIDEr 76.5, NoCaps CIDEr 67.0.
encoder: laion/CLIP-ViT-L-14-laion2B-s32B-b82K
decoder: openai-community/gpt2
k: 4
mmr_lambda: 0.0
order: descending
paper_noise: 1.0
cross_attention: true
lora_rank: 32
lora_alpha: 32
num_beams: 3
learning_rate: 1.0e-4
per_device_train_batch_size: 64
num_train_epochs: 10
socratic: true
retrieval_template: "Similar image shows {captions}."
