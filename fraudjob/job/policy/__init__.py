"""Put a job's cut-off and rules in force, try rules on history, and log what changes."""
