"""Read a query's rows from a SQL database, and write scores to one."""
