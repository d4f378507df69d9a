"""The steps of a job as plain functions, and the commands that are made of them."""
