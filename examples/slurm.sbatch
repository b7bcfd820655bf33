#!/usr/bin/env bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
#SBATCH --time=02:00:00
# Usage: sbatch examples/slurm.sbatch /shared/photos
set -euo pipefail

first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)

# One launcher a node, with all its cores. Each keeps its copies on its own disk.
srun --cpus-per-task="$SLURM_CPUS_ON_NODE" loaderbench compare \
    --loaders torch,ffcv,webdataset --data "$1" --measure throughput \
    --workload 'classify[model=resnet50,size=224,batch_size=256]' \
    --cache-dir "/tmp/$USER/loaderbench" \
    --nproc 8 --nnodes "$SLURM_JOB_NUM_NODES" \
    --rdzv-backend c10d --rdzv-endpoint "$first:29400" --rdzv-id "$SLURM_JOB_ID"
