"""What runs inside the process of the job's own Prefect server."""

HOST = "127.0.0.1"
