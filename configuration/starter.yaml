# The starter model's adapter: best.yaml, with a lighter search and with names from the vocabulary. Its card has the command.
# The encoder is that of --datastore, or else SigLIP 2.
decoder: distilbert/distilgpt2

cross_attention: false
save_trained_only: true

query: siblings
captions_per_prompt: 5
central_targets: 3
even_style: true
paper_noise: 0.0
retrieval_noise: 0.13

k: 0
voted_words: 24
prompt_ending: "Caption:"
num_beams: 4
consensus: 128
consensus_share: 0.02
agreement_unit: words
guidance: 20
repeat_penalty: 1
finished_weight: 1
fact_threshold: 0.6
shortlist: 256
naming: 1.15

learning_rate: 4.0e-4
per_device_train_batch_size: 20
max_steps: 1400
holdout: 0.02
save_steps: 350
