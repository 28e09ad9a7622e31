# The recommended text-only recipe; docs/results.md gives its scores and the worth of each part.
# Pass --train_data and --output_dir. The checkpoint that scores best on held-out captions is kept.
# The encoder is that of --datastore, or else SigLIP 2.
decoder: distilbert/distilgpt2

cross_attention: false
query: siblings
captions_per_prompt: 5
even_style: true
paper_noise: 0.0
retrieval_noise: 0.18

k: 4
num_beams: 10
consensus: 256
consensus_share: 0.02
agreement_unit: words
guidance: 90
repeat_penalty: 3
similarity_weight: 0.5
finalists: 5
supported_weight: 0.0015
finished_weight: 1
fact_threshold: 0.6

holdout: 0.02
learning_rate: 3.0e-4
per_device_train_batch_size: 32
num_train_epochs: 10
