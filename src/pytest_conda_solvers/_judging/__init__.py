"""An outcome, an expectation and the oracle to a verdict."""
