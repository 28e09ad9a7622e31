# One machine, a process for each GPU. Change num_processes here or with --num_processes.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 8
