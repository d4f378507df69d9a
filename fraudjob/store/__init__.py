"""The only code that touches a job's state/ folder."""
