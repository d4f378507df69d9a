"""The switches that keep Prefect from calling its makers, for our processes and our server."""

NO_CALLS_HOME = {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
