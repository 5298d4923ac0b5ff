"""Changes to a campaign: edits of its file, and runs that users add, exclude or read again."""
