# The starter model's adapter: best.yaml, with names from the vocabulary. Its card has the command.
# The encoder is that of --datastore, or else SigLIP 2.
decoder: distilbert/distilgpt2

cross_attention: false
save_trained_only: true

query: siblings
captions_per_prompt: 5
even_style: true
paper_noise: 0.0
retrieval_noise: 0.18

k: 4
num_beams: 10
consensus: 128
consensus_share: 0.02
agreement_unit: words
guidance: 90
shortlist: 256
repeat_penalty: 3
supported_weight: 0.0015
finished_weight: 1
fact_threshold: 0.6
naming: 1.15

learning_rate: 3.0e-4
per_device_train_batch_size: 8
max_steps: 200
logging_steps: 10
save_strategy: "no"
