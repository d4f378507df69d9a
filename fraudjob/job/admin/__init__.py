"""Show a job's state and log, promote models, settle holds, and apply retention."""
