"""Train in real processes, under DistributedDataParallel on gloo."""
