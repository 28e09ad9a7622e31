# Table 1, "TTLLCap (no training, retrieval)".
# Published: COCO CIDEr 61.8, NoCaps CIDEr 53.1.
# Nothing trains: `ttllcap train` assembles and saves the checkpoint.
encoder: laion/CLIP-ViT-L-14-laion2B-s32B-b82K
decoder: facebook/opt-iml-1.3b
k: 4
mmr_lambda: 0.0
order: descending
cross_attention: false
lora_rank: 0
num_beams: 3
