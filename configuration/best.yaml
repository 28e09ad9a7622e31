# The recommended text-only recipe; docs/results.md gives its scores and the worth of each part.
# Pass --train_data and --output_dir. The checkpoint that scores best on held-out captions is kept.
# The encoder is that of --datastore, or else SigLIP 2.
decoder: distilbert/distilgpt2

cross_attention: false
query: siblings
captions_per_prompt: 5
central_targets: 3
even_style: true
paper_noise: 0.0
retrieval_noise: 0.13

k: 0
voted_words: 24
prompt_ending: "Caption:"
num_beams: 10
consensus: 256
consensus_share: 0.02
agreement_unit: words
guidance: 45
shortlist: 256
repeat_penalty: 1
finished_weight: 1
fact_threshold: 0.6

holdout: 0.02
learning_rate: 4.0e-4
per_device_train_batch_size: 20
num_train_epochs: 10
