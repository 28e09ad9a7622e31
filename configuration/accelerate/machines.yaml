# Two machines of eight GPUs, which share a file system. Run the same command on each, with its own --machine_rank
# and with --main_process_ip set to the first machine's address.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 16
machine_rank: 0
main_process_port: 29500
rdzv_backend: static
same_network: true
