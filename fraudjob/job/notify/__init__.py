"""Send the mail and the chat message."""
