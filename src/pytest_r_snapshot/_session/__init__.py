"""Where values, R and the store meet: reading, recording or refusing a snapshot."""
