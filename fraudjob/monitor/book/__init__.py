"""Watch a book of loans in the long months before its outcomes have matured."""
