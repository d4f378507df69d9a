"""Other learners, treatments and splits, set beside the job's own."""
