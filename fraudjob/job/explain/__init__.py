"""Explain one stored row, and change nothing in the job."""
