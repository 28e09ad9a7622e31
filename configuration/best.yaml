# The recommended text-only recipe; docs/results.md gives the worth of each part. Its COCO score is not measured.
# Pass --train_data and --output_dir, and --validation_data to keep the checkpoint with the best CIDEr.
encoder: laion/CLIP-ViT-L-14-laion2B-s32B-b82K
decoder: openai-community/gpt2

query: siblings
captions_per_prompt: 5
paper_noise: 0.0
retrieval_noise: 0.18
cross_attention_noise: 0.1
projection: 64

k: 4
num_beams: 10
consensus: 128
consensus_share: 0.02
guidance: 150

learning_rate: 3.0e-4
per_device_train_batch_size: 32
num_train_epochs: 10
