# Two processes on a machine without a GPU. accelerate's own MULTI_CPU would start only one, unless MPI is installed.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 2
