"""Send score files on to a folder, a URL or a database."""
