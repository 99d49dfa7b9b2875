"""`make benchmark`: qview beside its peers, in one run."""
