# An empty value leaves the choice to the cluster.
account:
partition:
gpu_partition:
