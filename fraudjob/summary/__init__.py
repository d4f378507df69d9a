"""The records behind summary.json. Every report and mail is a rendering of one of them."""
