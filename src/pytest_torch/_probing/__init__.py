"""Facts that are learnt by running a model. Knows nothing of passing or failing."""
